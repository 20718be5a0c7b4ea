"""A configured node's parts, and how they are joined."""

from __future__ import annotations

import logging
from contextlib import ExitStack

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from std_srvs.srv import Trigger

from streamrig_ros.config import Config
from streamrig_ros.estimators import create_estimator
from streamrig_ros.odometry import Odometry
from streamrig_ros.ros.inputs import Inputs
from streamrig_ros.ros.monitor import Monitor
from streamrig_ros.ros.outputs import Outputs
from streamrig_ros.ros.subscriptions import MatchedSubscription
from streamrig_ros.ros.topics import resolved
from streamrig_ros.ros.worker import Worker
from streamrig_ros.sensors.robot import message_pose

_log = logging.getLogger(__name__)


class Wiring:
    """Inputs, then the worker with the pipeline, then outputs. Each step leaves its own undoing in `undo`."""

    def __init__(self, node: Node, config: Config, undo: ExitStack) -> None:
        self._node, self._config, self._inputs = node, config, Inputs(node, config)
        estimator = create_estimator(config, realtime=True, cameras=len(config.image_topics))
        undo.callback(estimator.close)
        self._odometry = Odometry(estimator, config)
        self._worker, self._outputs = Worker(self._inputs, self._odometry, config), Outputs(node, config)
        undo.callback(self._outputs.destroy)
        undo.callback(node.destroy_service, node.create_service(Trigger, "~/reset", self._on_reset))

    def activate(self, status: Publisher, undo: ExitStack) -> None:
        node = self._node
        monitor = Monitor(node, status, self._inputs, self._worker, self._odometry, self._config)
        undo.callback(monitor.destroy)
        self._worker.start(self._outputs.publish, monitor.after_rig, monitor.complain)
        undo.callback(self._worker.stop)
        topic = resolved(node, "~/set_pose")
        set_pose = MatchedSubscription(node, [PoseWithCovarianceStamped], topic, self._on_set_pose, 10)
        undo.callback(set_pose.destroy)
        undo.callback(self._inputs.close)
        self._inputs.open(self._worker.submit)
        clock = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        for period_s, callback in (
            (0.05, self._poll),
            (0.25, monitor.check),
            (0.05, set_pose.match),
            (1.0, monitor.publish_diagnostics),
            (1.0, self._outputs.publish_path),
        ):
            undo.callback(node.destroy_timer, node.create_timer(period_s, callback, clock=clock))
        _log.info("Ready, and reading %s", ", ".join(s.topic for s in self._inputs.image_subscriptions))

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
