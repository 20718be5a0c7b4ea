"""The `streamrig` node and its lifecycle."""

from __future__ import annotations

import gc
import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.msg import Status
from streamrig_ros.ros.parameters import declare_settings, ignore_clock, read_config
from streamrig_ros.ros.runtime import spinning
from streamrig_ros.ros.topics import STATUS_QOS
from streamrig_ros.ros.wiring import Wiring

_log = logging.getLogger(__name__)


class OdometryNode(LifecycleNode):
    """Configuring loads and warms up the estimator; only activating subscribes."""

    def __init__(self) -> None:
        super().__init__("streamrig")
        declare_settings(self)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.failure: Exception | None = None
        """Why the last transition failed."""
        # From the start, so that a replayer can see that a node is still loading.
        self._status = self.create_publisher(Status, "~/status", STATUS_QOS)
        self._wiring: Wiring | None = None
        self._configured, self._activated = ExitStack(), ExitStack()
        self._service_change_state.callback = partial(_refusing, self._service_change_state.callback)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._configure, self._configured)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._activate, self._activated)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._activated.close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.release()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    def release(self) -> None:
        self._activated.close()
        self._configured.close()
        self._wiring = None
        gc.collect()  # The parts refer to each other, and a model's memory must be free before the next is loaded.

    def _configure(self, undo: ExitStack) -> None:
        ignore_clock(self)
        self._wiring = Wiring(self, read_config(self), undo)

    def _activate(self, undo: ExitStack) -> None:
        assert self._wiring
        self._wiring.activate(self._status, undo)

    def _attempt(self, transition: Callable[[ExitStack], None], undo: ExitStack) -> TransitionCallbackReturn:
        try:
            transition(undo)
        except Exception as error:  # rclpy would swallow it.
            undo.close()
            self.failure = error
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        if self._wiring and any(parameter.name in Config.__dataclass_fields__ for parameter in parameters):
            return SetParametersResult(reason="settings are read on configuring: deactivate and clean up first")
        return SetParametersResult(successful=True)


def _refusing(change_state: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
    """rclpy would end the process for a transition that does not fit the state, such as a second `configure`."""
    try:
        return change_state(request, response)
    except RuntimeError:
        _log.warning(
            "Refused a lifecycle transition that does not fit the node's state. "
            "Under a lifecycle manager, set autostart to false."
        )
        return response


def spin(args: list[str], running: Callable[[], bool]) -> None:
    """Runs the node for as long as `running` says. Raises what made it fail."""
    with spinning(args, OdometryNode) as (node, executor):
        try:
            if read_config(node).autostart:
                for transition in (node.trigger_configure, node.trigger_activate):
                    transition()
                    if node.failure:
                        raise node.failure
            while running():
                executor.spin_once(timeout_sec=0.2)
                if (failure := node.failure) and running():  # A lifecycle manager may mend the settings and try again.
                    node.failure = None
                    _log.error("%s", failure, exc_info=None if isinstance(failure, InputError) else failure)
        finally:
            node.release()
