"""The node and the replayer. Nothing outside this package imports ROS."""

from importlib.util import find_spec

from streamrig_ros.errors import InputError

if not (find_spec("rclpy") and find_spec("streamrig_ros.msg")):
    raise InputError(
        "this needs ROS 2 and the package's messages. Run `make setup` and activate .venv, "
        "or build with colcon and source the workspace."
    )
