"""What becomes of an estimator that fails or hangs: the node never lives on with no output."""

from __future__ import annotations

import faulthandler
import logging
from collections import deque
from collections.abc import Callable

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.odometry import Odometry
from streamrig_ros.state import State

_log = logging.getLogger(__name__)

# Long enough for the largest model to take a rig on a CPU, or for a small computer to compile the tracker.
HANG_S = 600.0
_MAX_FAILURES, _WITHIN_RIGS = 3, 100


class Supervisor:
    """Restarts the estimator from the same pose, which a new process could not do. If that does not help, it raises."""

    def __init__(self, odometry: Odometry, config: Config) -> None:
        self._odometry, self._lossless = odometry, config.verbatim
        self._failed = deque[bool](maxlen=_WITHIN_RIGS)

    def track(self, frame: RigFrame, complain: Callable[[str], None]) -> State | None:
        self._failed.append(False)
        try:
            return self._odometry.track(frame)
        except InputError:
            raise
        except Exception as error:
            self._failed[-1] = True
            out_of_memory = isinstance(error, MemoryError) or "out of memory" in str(error)  # torch's, on any device
            if self._lossless or sum(self._failed) >= _MAX_FAILURES:
                if out_of_memory:
                    raise InputError(
                        "the estimator is out of memory. End other programs on its device, or lower block_rigs, "
                        "gct.window or gct.width."
                    ) from error
                raise
            if not out_of_memory:
                _log.exception("The estimator failed. Please report this.")
            complain(f"the estimator {'ran out of memory' if out_of_memory else 'failed'}, and was restarted")
        self._odometry.estimator.restart()
        return None


def watch(stalled_s: float) -> None:
    """Call regularly. Ends the process with every thread's stack once a rig, or this call, is `HANG_S` overdue.

    The timer needs no GIL, so it also catches compiled code and drivers that never return.
    """
    faulthandler.dump_traceback_later(max(HANG_S - stalled_s, 1e-3), exit=True)


def stop_watching() -> None:
    faulthandler.cancel_dump_traceback_later()
