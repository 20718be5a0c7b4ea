"""`odometry_node`"""

from __future__ import annotations

import signal
import sys

from streamrig_ros.cli import exit_code

_STOPS = signal.SIGINT, signal.SIGTERM


def main() -> int:
    """Ctrl-C and SIGTERM end the node with code 0, whenever they come."""
    stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        stopped = True
        for number in _STOPS:  # A second one must not break into the shutdown.
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    def run() -> None:
        try:
            for number in _STOPS:
                signal.signal(number, stop)
            from streamrig_ros.ros.node import spin

            spin(sys.argv, lambda: not stopped)
        except BaseException:
            if not stopped:  # Compiled code turns the interrupt into errors of its own.
                raise

    return exit_code(run)


if __name__ == "__main__":
    sys.exit(main())
