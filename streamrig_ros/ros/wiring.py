"""A configured node's parts, and how they are joined."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from std_srvs.srv import Trigger

from streamrig_ros.config import Config
from streamrig_ros.estimators import create_estimator
from streamrig_ros.estimators.base import Estimator
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.odometry import Odometry
from streamrig_ros.ros.audit import Audit
from streamrig_ros.ros.display import Display
from streamrig_ros.ros.inputs import Inputs
from streamrig_ros.ros.monitor import Monitor
from streamrig_ros.ros.outputs import Outputs
from streamrig_ros.ros.subscriptions import MatchedSubscription
from streamrig_ros.ros.supervisor import stop_watching, watch
from streamrig_ros.ros.topics import resolved
from streamrig_ros.ros.worker import Listeners, Worker
from streamrig_ros.sensors.robot import message_pose

_log = logging.getLogger(__name__)

_SLOW_START_S = 4.0
_LOADING = "Still loading. The first start compiles or downloads, which `streamrig prepare` does beforehand."


class Wiring:
    """Inputs, then the worker with the pipeline, then outputs. Each step leaves its own undoing in `undo`."""

    def __init__(self, node: Node, config: Config, undo: ExitStack) -> None:
        self._node, self._config, self._inputs = node, config, Inputs(node, config)
        estimator = _load(config)
        undo.callback(estimator.close)
        self._odometry = Odometry(estimator, config)
        self._worker = Worker(self._inputs, self._odometry, config)
        self._outputs = Outputs(node, config, self._inputs.base_parent)
        undo.callback(self._outputs.destroy)
        self._display = Display(node, self._inputs, self._odometry, config)
        undo.callback(self._display.destroy)
        self._audit = Audit(self._inputs, config)
        undo.callback(self._audit.close)
        undo.callback(node.destroy_service, node.create_service(Trigger, "~/reset", self._on_reset))

    def activate(self, status: Publisher, undo: ExitStack) -> None:
        node, inputs, worker = self._node, self._inputs, self._worker
        advisers = self._outputs.problems, self._audit.problems, self._display.problems
        monitor = Monitor(node, status, (inputs, worker, self._odometry), advisers, self._config)
        undo.callback(monitor.destroy)
        undo.callback(stop_watching)
        worker.start(Listeners(self._outputs.publish, self._show, monitor.after_rig, monitor.complain))
        undo.callback(worker.stop)
        topic = resolved(node, "~/set_pose")
        set_pose = MatchedSubscription(node, [PoseWithCovarianceStamped], topic, self._on_set_pose, 10, eager=True)
        undo.callback(set_pose.destroy)
        undo.callback(inputs.close)
        inputs.open(worker.submit, self._outputs.on_own_link)
        clock = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        for period_s, callbacks in (
            (0.05, (self._poll, set_pose.match)),
            (0.25, (monitor.check,)),
            (1.0, (monitor.publish_diagnostics, self._outputs.publish_path, lambda: watch(worker.stalled_s))),
        ):
            undo.callback(node.destroy_timer, node.create_timer(period_s, partial(_call, callbacks), clock=clock))
        _log.info("Ready, and reading %s", ", ".join(s.topic for s in inputs.cameras.image_subscriptions))

    def _show(self, frame: RigFrame) -> None:
        self._audit.observe(frame)
        self._display.show(frame)

    def _poll(self) -> None:
        if self._worker.failure:
            raise self._worker.failure
        self._inputs.poll()

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._worker.before_next_rig(self._odometry.reset)
        self._worker.before_next_rig(self._outputs.clear_path)
        response.success, response.message = True, "The next rig is at the origin."
        return response

    def _on_set_pose(self, message: PoseWithCovarianceStamped) -> None:
        covariance = np.reshape(message.pose.covariance, (6, 6))
        try:
            pose = message_pose(message.pose.pose.position, message.pose.pose.orientation)
            if message.header.frame_id not in ("", self._config.odom_frame):
                raise ValueError(f"its frame is '{message.header.frame_id}', and must be '{self._config.odom_frame}'")
            if not (np.abs(covariance) < 1e100).all():
                raise ValueError("its covariance is not finite")
        except ValueError as error:
            _log.warning("Ignored a message on ~/set_pose: %s.", error)
            return
        self._worker.before_next_rig(lambda: self._odometry.set_pose(pose, covariance))


def _load(config: Config) -> Estimator:
    notice = threading.Timer(_SLOW_START_S, _log.info, [_LOADING])
    try:
        notice.start()
        return create_estimator(config, realtime=True, cameras=len(config.image_topics))
    finally:
        notice.cancel()


def _call(callbacks: Iterable[Callable[[], None]]) -> None:
    """Callbacks share timers, since each one more slows the executor down."""
    for callback in callbacks:
        callback()
