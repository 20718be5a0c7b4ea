"""Ctrl-C that never lands inside numba's compiler."""

from __future__ import annotations

import signal
import traceback
from types import FrameType

_RETRY_S = 0.01


def interrupt(_: int, frame: FrameType | None) -> None:
    """A signal handler that raises KeyboardInterrupt, as soon as Python can pass that on.

    LLVM calls back into Python while it compiles. An exception there would be printed, and then forgotten.
    """
    modules = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
    if not any(module.startswith("llvmlite.binding") for module in modules):
        raise KeyboardInterrupt
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, _RETRY_S)
