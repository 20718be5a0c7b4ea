"""The topic names and QoS that the nodes and the replayer share."""

from __future__ import annotations

from collections.abc import Sequence

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from streamrig_ros.errors import InputError
from streamrig_ros.sensors.feed import info_topic_of

try:
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks

# The executor goes through every QoS event handler for each message that it takes, which adds up to milliseconds a rig.
QUIET_PUBLISHER = {"event_callbacks": PublisherEventCallbacks(use_default_callbacks=False)}
QUIET_SUBSCRIPTION = {"event_callbacks": SubscriptionEventCallbacks(use_default_callbacks=False)}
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
