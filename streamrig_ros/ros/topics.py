"""The topic names and QoS that the node and the replayer must agree on."""

from __future__ import annotations

from collections.abc import Sequence

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from streamrig_ros.errors import InputError
from streamrig_ros.sensors.feed import info_topic_of

STATUS_QOS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def resolved(node: Node, topic: str) -> str:
    """With the node's namespace and remappings applied."""
    try:
        return node.resolve_topic_name(topic)
    except RuntimeError as error:
        raise InputError(f"'{topic}' is not a valid topic name. Use letters, digits, _ and /.") from error


def camera_topics(node: Node, image_topics: Sequence[str], info_topics: Sequence[str]) -> list[tuple[str, str]]:
    """Each camera's image and camera_info topics. The latter is by default the former's sibling."""
    images = [resolved(node, topic) for topic in image_topics]
    return list(
        zip(images, (resolved(node, topic) for topic in info_topics or map(info_topic_of, images)), strict=False)
    )
