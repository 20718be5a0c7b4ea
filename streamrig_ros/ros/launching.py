"""What the launch files share. It runs in the Python of `ros2 launch`, so it needs nothing but ROS."""

from __future__ import annotations

import difflib
from dataclasses import fields
from pathlib import Path

from ament_index_python.packages import get_package_share_path
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import LifecycleNode
from launch_ros.parameter_descriptions import ParameterValue

from streamrig_ros.config import Config, read_settings
from streamrig_ros.errors import InputError

_ARGUMENTS = {
    "config": "A settings file, whose values go over the launch file's own.",
    "namespace": "The node's namespace.",
    "use_sim_time": "true or false. Poses carry the images' stamps either way.",
} | {setting.name: setting.metadata["doc"] for setting in fields(Config)}


def launch_description(name: str) -> LaunchDescription:
    """The node, with the settings of `config/<name>.yaml`. Each is also a launch argument; an empty one is not set."""
    arguments = [DeclareLaunchArgument(key, default_value="", description=doc) for key, doc in _ARGUMENTS.items()]
    return LaunchDescription([*arguments, OpaqueFunction(function=_node, args=[name])])


def _node(context: LaunchContext, name: str) -> list[LifecycleNode]:
    # `ros2 launch` ignores an unknown argument. Others may be meant for a file that includes this one.
    for key in (argument.partition(":=")[0] for argument in context.argv):
        if key not in _ARGUMENTS and (close := difflib.get_close_matches(key, _ARGUMENTS, n=1, cutoff=0.8)):
            raise InputError(f"unknown launch argument '{key}'. Did you mean '{close[0]}'?")
    given = {key: value for key in _ARGUMENTS if (value := context.launch_configurations[key])}
    settings = read_settings(get_package_share_path("streamrig_ros") / "config" / f"{name}.yaml")
    if config := given.pop("config", ""):
        settings |= read_settings(Path(config).expanduser())
    namespace, sim_time = given.pop("namespace", ""), given.pop("use_sim_time", "").lower() == "true"
    checked = Config.from_mapping(settings | given)
    parameters = {key: _parameter(getattr(checked, key)) for key in settings | given} | {"use_sim_time": sim_time}
    return [
        LifecycleNode(
            package="streamrig_ros",
            executable="odometry_node",
            name="streamrig",
            namespace=namespace,
            parameters=[parameters],
            output="screen",
        )
    ]


def _parameter(value: object) -> object:
    """Typed, or launch would read a frame called `1` or `on` as YAML."""
    if isinstance(value, tuple):
        return ParameterValue(list(value or [""]))
    return ParameterValue(value, value_type=type(value))
