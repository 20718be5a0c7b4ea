"""`odometry_node` and `gather_node`"""

from __future__ import annotations

import signal
import sys
from importlib import import_module
from types import FrameType

from streamrig_ros.cli import exit_code
from streamrig_ros.cli.interrupts import interrupt
from streamrig_ros.errors import InputError

_STOPS = signal.SIGINT, signal.SIGTERM


def main() -> int:
    return _serve("node")


def gather() -> int:
    return _serve("gather")


def _serve(module: str) -> int:
    """Ctrl-C and SIGTERM end the node with code 0, whenever they come."""
    stopped = False

    def stop(received: int, frame: FrameType | None) -> None:
        nonlocal stopped
        stopped = True
        for number in _STOPS:  # A second one must not break into the shutdown.
            signal.signal(number, signal.SIG_IGN)
        interrupt(received, frame)

    def run() -> None:
        try:
            for number in _STOPS:
                signal.signal(number, stop)
            try:
                spin = import_module(f"streamrig_ros.ros.{module}").spin
            except ModuleNotFoundError as error:
                raise InputError(f"this node needs the package {error.name}. Install it with rosdep.") from error
            spin(sys.argv, lambda: not stopped)
        except BaseException:
            if not stopped:  # Compiled code turns the interrupt into errors of its own.
                raise

    return exit_code(run)


if __name__ == "__main__":
    sys.exit(main())
