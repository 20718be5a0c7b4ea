"""The settings as ROS parameters."""

from __future__ import annotations

from dataclasses import replace

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from streamrig_ros.config import BASE_FRAME, SETTINGS, Config, describe


def declare_settings(node: Node) -> None:
    for name, setting in SETTINGS.items():
        # Dynamic typing, so that `1` serves for 1.0 and one name for a list. Config does the checking.
        descriptor = ParameterDescriptor(
            description=setting.metadata["doc"], additional_constraints=describe(setting), dynamic_typing=True
        )
        default = BASE_FRAME if name == "base_frame" else setting.default
        # rclpy would take an empty list for one of bytes.
        node.declare_parameter(name, [""] if default == () else default, descriptor)


def read_config(node: Node) -> Config:
    """Raises InputError for a parameter that was given and does not exist, which rclpy would ignore."""
    # rclpy has no public view of the overrides that nobody declared.
    unknown = [name for name in node._parameter_overrides if not node.has_parameter(name)]
    values = {name: None for name in unknown if not name.startswith(("qos_overrides.", "start_type_description"))}
    for name in SETTINGS:
        if (value := node.get_parameter(name).value) is not None:
            values[name] = value
    config = Config.from_mapping(values)
    return replace(config, base_frame=config.base_frame or BASE_FRAME)
