"""Logs each problem once for as long as it lasts."""

from __future__ import annotations

import logging
import re
import threading
import time

_log = logging.getLogger(__name__)

_FORGET_S = 10.0  # A problem is logged again only after it has been gone for this long.
_MAX_PROBLEMS = 20


class Warner:
    """Problems that differ only in a measured number count as one. Any thread may call."""

    def __init__(self) -> None:
        self._lock, self._seen_s = threading.Lock(), dict[str, float]()

    def __call__(self, problem: str, figures: str = "") -> None:
        now_s, key = time.monotonic(), re.sub(r"(?<= )-?[\d.]+(?= )", "", problem)
        with self._lock:
            self._seen_s = {text: seen_s for text, seen_s in self._seen_s.items() if now_s - seen_s < _FORGET_S}
            if key not in self._seen_s and len(self._seen_s) >= _MAX_PROBLEMS:
                return
            if key not in self._seen_s:
                _log.warning("%s%s.", problem.rstrip("."), figures)
            self._seen_s[key] = now_s
