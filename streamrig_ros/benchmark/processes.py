"""What a new process takes, in time and in memory."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError

# The kernel's own account of a child starts at its parent's peak, so the child is asked instead.
_TELL_MEMORY = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"
STREAMRIG = "import sys; from streamrig_ros.cli import main; sys.exit(main())"


@dataclass(frozen=True)
class Usage:
    wall_s: float
    peak_mib: float


@dataclass(frozen=True)
class Command:
    """A `streamrig run`. Beyond 1500 rigs, each of `each_ms` is the worst of several."""

    each_ms: list[float]
    cpu_ms: float
    peak_mib: float


def peak_mib(status: str) -> float:
    """The most resident memory that a process has had, from the text of its /proc/PID/status."""
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[-1]) / 1024


def run_python(program: str, *arguments: object) -> Usage:
    environment, start_s = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, time.perf_counter()
    command = [sys.executable, "-c", _TELL_MEMORY + program, *map(str, arguments)]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
    if process.returncode:
        cause = (process.stderr.strip().splitlines() or [f"exit code {process.returncode}"])[-1]
        raise InputError(f"a process that was being timed failed: {cause}")
    return Usage(time.perf_counter() - start_s, peak_mib(process.stdout))


def set_options(config: Config) -> list[str]:
    """The `--set` options that give these settings."""
    changed = config.changed()
    return [f"--set={name}={','.join(value) if isinstance(value, tuple) else value}" for name, value in changed.items()]


def run_command(recording: Path, config: Config) -> Command:
    with tempfile.TemporaryDirectory() as out:
        usage = run_python(STREAMRIG, "run", recording, "-o", out, *set_options(config))
        metrics, details = (json.loads(Path(out, f"{name}.json").read_text()) for name in ("metrics", "details"))
    return Command([ms for _, ms in details["ms"]], metrics["cpu_ms_per_rig"], usage.peak_mib)
