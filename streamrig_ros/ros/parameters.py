"""The settings as ROS parameters."""

from __future__ import annotations

from dataclasses import Field, replace
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidParameterValueException
from rclpy.node import Node

from streamrig_ros.config import BASE_FRAME, SETTINGS, Config
from streamrig_ros.setting import describe


def declare_settings(node: Node) -> None:
    for name, setting in SETTINGS.items():
        default = BASE_FRAME if name == "base_frame" else setting.default
        try:  # rclpy would take an empty list for one of bytes.
            node.declare_parameter(name, [""] if default == () else default, _descriptor(setting))
        except InvalidParameterValueException:
            Config.from_mapping({name: node._parameter_overrides[name].value})  # which says it better
            raise
    ignore_clock(node)


def ignore_clock(node: Node) -> None:
    """All time comes from the images' stamps. A simulator's /clock, at 1 kHz or more, would only use up a core."""
    for subscription in [s for s in node.subscriptions if s.topic_name == node.resolve_topic_name("/clock")]:
        node.destroy_subscription(subscription)


def _given(node: Node) -> dict[str, Any]:
    """With any parameter that was given and does not exist, which rclpy would ignore and Config names."""
    # rclpy has no public view of the overrides that nobody declared.
    unknown = [name for name in node._parameter_overrides if not node.has_parameter(name)]
    values = {name: None for name in unknown if not name.startswith(("qos_overrides.", "start_type_description"))}
    return values | {name: value for name in SETTINGS if (value := node.get_parameter(name).value) is not None}


def read_config(node: Node) -> Config:
    config = Config.from_mapping(_given(node))
    return replace(config, base_frame=config.base_frame or BASE_FRAME)


def _descriptor(setting: Field[Any]) -> ParameterDescriptor:
    # Dynamic typing, so that `1` serves for 1.0 and one name for a list. Config does the checking.
    descriptor = ParameterDescriptor(
        description=setting.metadata["doc"], additional_constraints=describe(setting), dynamic_typing=True
    )
    if (within := setting.metadata["within"]) and isinstance(setting.default, int):
        descriptor.integer_range = [IntegerRange(from_value=within[0], to_value=within[1])]
    elif within:
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(within[0]), to_value=float(within[1]))]
    return descriptor
