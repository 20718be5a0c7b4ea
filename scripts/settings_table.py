"""Prints docs/settings.md."""

from streamrig_ros.config import SETTINGS
from streamrig_ros.setting import describe

print("""# Settings

Each is a ROS parameter, a launch argument, a key in a `--config` file and a `--set key=value`. A list is `a,b` or
`[a, b]`. A file holds plain `key: value` lines, or is a ROS parameter file.

| setting | default | accepts | meaning |
| --- | --- | --- | --- |""")
for name, setting in SETTINGS.items():
    default = "" if setting.default in ("", ()) else f"`{str(setting.default).lower()}`"
    print(f"| `{name}` | {default} | {describe(setting)} | {setting.metadata['doc']} |")
