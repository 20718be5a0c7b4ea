import sys

from streamrig_ros.cli import main

sys.exit(main())
