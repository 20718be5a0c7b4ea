"""A subscription that follows what its topic's publishers offer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from streamrig_ros.ros.topics import QUIET_SUBSCRIPTION, resolved


class _Offer(NamedTuple):
    kind: type
    reliable: bool
    latched: bool


class MatchedSubscription:
    """Reliable wherever that is offered, since large best-effort messages get lost; best effort where it is not.

    `kinds` are the message types that `callback` takes. With `latched`, messages from before the subscription are
    asked for wherever a publisher keeps them. Call `match` regularly: nothing is subscribed until a publisher shows,
    unless `eager` is set, as for a command that may come from a publisher which lives for a moment.
    """

    def __init__(
        self,
        node: Node,
        kinds: Sequence[type],
        topic: str,
        callback: Callable[[Any], None],
        depth: int,
        *,
        latched: bool = False,
        eager: bool = False,
    ) -> None:
        self.topic, self.connected, self.wrong_type = topic, False, ""
        self._node, self._callback, self._depth, self._latched = node, callback, depth, latched
        self._kinds = {f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}": kind for kind in kinds}
        self._wanted = {_Offer(kinds[0], reliable=True, latched=False)} if eager else set()
        self._subscriptions: dict[_Offer, Any] = {}
        self.match()

    def match(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = {self._offer(publisher) for publisher in publishers if publisher.topic_type in self._kinds}
        self.wrong_type = publishers[0].topic_type if publishers and not offers else ""
        if offers:  # DDS gives a topic one type in each process.
            kind = next(kind for kind in self._kinds.values() if any(offer.kind is kind for offer in offers))
            self._wanted = {offer for offer in offers if offer.kind is kind}
        stale = self._subscriptions.keys() - self._wanted
        for offer in stale:
            self._node.destroy_subscription(self._subscriptions.pop(offer))
        self.connected = bool(offers) and not stale
        if stale:  # The executor lets go of the old type only after this callback.
            return
        for offer in self._wanted - self._subscriptions.keys():
            qos = QoSProfile(
                depth=self._depth,
                reliability=ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if offer.latched else DurabilityPolicy.VOLATILE,
            )
            self._subscriptions[offer] = self._node.create_subscription(
                offer.kind, self.topic, self._callback, qos, **QUIET_SUBSCRIPTION
            )

    def destroy(self) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.popitem()[1])

    def _offer(self, publisher: Any) -> _Offer:
        qos = publisher.qos_profile
        latched = self._latched and qos.durability == DurabilityPolicy.TRANSIENT_LOCAL
        return _Offer(self._kinds[publisher.topic_type], qos.reliability == ReliabilityPolicy.RELIABLE, latched)


class Subscriptions:
    """Several that are matched and closed together."""

    def __init__(self, node: Node) -> None:
        self._node, self._all = node, list[MatchedSubscription]()

    def add(self, kinds: Sequence[type], topic: str, *args: Any, latched: bool = False) -> MatchedSubscription:
        self._all.append(MatchedSubscription(self._node, kinds, resolved(self._node, topic), *args, latched=latched))
        return self._all[-1]

    def match(self) -> None:
        for subscription in self._all:
            subscription.match()

    def close(self) -> None:
        while self._all:
            self._all.pop().destroy()
