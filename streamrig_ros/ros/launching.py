"""What the launch files share. It runs in the Python of `ros2 launch`, so it needs nothing but ROS."""

from __future__ import annotations

import difflib
import json
import subprocess
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_prefix, get_package_share_path
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, GroupAction, OpaqueFunction, Shutdown
from launch_ros.actions import LifecycleNode, Node
from launch_ros.parameter_descriptions import ParameterValue

from streamrig_ros.config import SETTINGS, Config, read_settings
from streamrig_ros.errors import InputError

_ARGUMENTS = {
    "config": "A settings file, or the name of one in config/. Its values go over the launch file's own.",
    "input": "A bag, a dataset's sequence or a folder of images, to replay into the node.",
    "lockstep": "true: replay each rig when the node has finished the last, and not in real time.",
    "namespace": "The node's namespace.",
    "rviz": "true: open RViz.",
    "use_sim_time": "true or false. Poses carry the images' stamps either way.",
} | {name: setting.metadata["doc"] for name, setting in SETTINGS.items()}
# With `input`, these describe the recording. The replayer applies them, and sends on plain camera_info and TF.
_OF_THE_INPUT = (
    "image_topics",
    "camera_info_topics",
    "camera_frames",
    "calibration",
    "urdf",
    "rectified",
    "optical_frames",
    "prior_topic",
)


def launch_description(name: str) -> LaunchDescription:
    """The node, with the settings of `config/<name>.yaml`. Each is also a launch argument; an empty one is not set."""
    arguments = [DeclareLaunchArgument(key, default_value="", description=doc) for key, doc in _ARGUMENTS.items()]
    # In a group, or a file that includes this one would hand our empty `use_sim_time` and the rest to its other nodes.
    return LaunchDescription([GroupAction([*arguments, OpaqueFunction(function=_processes, args=[name])])])


def _processes(context: LaunchContext, name: str) -> list[Action]:
    # `ros2 launch` ignores an unknown argument. Others may be meant for a file that includes this one.
    for key in (argument.partition(":=")[0] for argument in context.argv):
        if key not in _ARGUMENTS and (close := difflib.get_close_matches(key, _ARGUMENTS, n=1, cutoff=0.8)):
            raise InputError(f"unknown launch argument '{key}'. Did you mean '{close[0]}'?")
    given = {key: value for key in _ARGUMENTS if (value := context.launch_configurations[key])}
    config, recording, namespace = (given.pop(key, "") for key in ("config", "input", "namespace"))
    shipped = get_package_share_path("streamrig_ros") / "config"
    if config:
        given = (
            read_settings(next(filter(Path.is_file, [shipped / f"{config}.yaml"]), Path(config).expanduser())) | given
        )
    lockstep, sim_time, rviz = (str(given.pop(k, "")).lower() == "true" for k in ("lockstep", "use_sim_time", "rviz"))
    settings = read_settings(shipped / f"{name}.yaml") | given
    others = []
    if recording:
        command, topics = _replay(str(Path(recording).expanduser()), given)
        settings = {key: value for key, value in settings.items() if key not in _OF_THE_INPUT} | topics
        others.append(ExecuteProcess(cmd=command + ["--lockstep"] * lockstep, name="replay", output="screen"))
    checked = Config.from_mapping(settings).as_mapping()
    parameters = {key: _parameter(checked[key]) for key in settings} | {"use_sim_time": sim_time}
    common = {"namespace": namespace, "output": "screen"}
    if rviz:
        arguments = ["-d", str(shipped / "streamrig.rviz"), "-f", checked["odom_frame"]]
        clock = {"use_sim_time": sim_time or bool(recording)}  # RViz fades clouds by its clock.
        viewer = {"package": "rviz2", "executable": "rviz2", "remappings": [("odom", checked["odom_topic"])]}
        others.append(Node(arguments=arguments, parameters=[clock], **viewer, **common))
    executable = {"package": "streamrig_ros", "executable": "odometry_node", "name": "streamrig"}
    on_exit = _end_all if recording else None  # or the replayer would wait for ever for a node that has ended
    return [LifecycleNode(parameters=[parameters], on_exit=on_exit, **executable, **common), *others]


def _end_all(_: object, context: LaunchContext) -> Action | None:
    """launch_ros takes a second shutdown for an error."""
    return None if context.is_shutdown else Shutdown()


def _replay(recording: str, given: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
    """The replayer's command, and the settings that name the topics it will publish."""
    checked = Config.from_mapping({key: given[key] for key in (*_OF_THE_INPUT, "base_frame") if key in given})
    command = [f"{get_package_prefix('streamrig_ros')}/lib/streamrig_ros/streamrig", "replay", recording, "--wait"]
    for key in given.keys() & {*_OF_THE_INPUT, "base_frame"}:
        value = getattr(checked, key)
        command.append(f"--set={key}={json.dumps(value) if isinstance(value, tuple) else value}")
    listing = subprocess.run([*command, "--list"], capture_output=True, text=True)
    if listing.returncode:
        raise InputError(listing.stderr.strip())
    return command, dict(line.split(":=") for line in listing.stdout.split())


def _parameter(value: object) -> object:
    """Typed, or launch would read a frame called `1` or `on` as YAML."""
    if isinstance(value, tuple):
        return ParameterValue(list(value or [""]))
    return ParameterValue(value, value_type=type(value))
