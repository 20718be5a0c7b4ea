"""The `streamrig` command. Each subcommand is a module here, with `add_arguments(parser)` and `main(args)`."""

from __future__ import annotations

import argparse
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from importlib import import_module

from streamrig_ros.cli.interrupts import interrupt
from streamrig_ros.errors import InputError

COMMANDS = {
    "run": "estimate the trajectory of a recording",
    "replay": "publish a recording as camera topics, with /clock",
    "eval": "score a trajectory against the truth",
    "check": "say what a calibration or a recording was understood to be, and what is wrong with it",
    "convert": "write a recording as a ROS 2 bag",
    "report": "compare runs in one page",
    "reproduce": "run the paper's evaluation on NCLT or KITTI-360",
    "simulate": "write a simulated recording with exact ground truth",
    "bench": "measure accuracy and speed against targets and peers",
    "train": "train a model for your own rig",
    "prepare": "download, compile and time a configuration, so that a robot starts offline",
    "demo": "drive the real node over DDS with a simulated walk, and print its error",
}


def main(argv: Sequence[str] | None = None) -> int:
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    return exit_code(lambda: _dispatch(sys.argv[1:] if argv is None else argv))


def exit_code(program: Callable[[], None]) -> int:
    """Runs a program, and turns what a user can fix into one message and code 2."""
    try:
        program()
    except InputError as error:
        print(f"streamrig: error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"streamrig: error: {where}{error.strerror or error}. Check the path and its disk.", file=sys.stderr)
        return 2
    except (KeyboardInterrupt, SystemError) as error:
        if not _interrupted(error):
            raise
        return 130
    return 0


def _interrupted(error: BaseException | None) -> bool:
    """Ctrl-C that lands while a numba kernel builds its result comes out as the cause of a SystemError."""
    return isinstance(error, KeyboardInterrupt) or (error is not None and _interrupted(error.__cause__))


def _dispatch(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="streamrig", description="Multi-camera odometry.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in argv[:1]:  # Only the chosen command pays for its imports.
            command = import_module(f"{__name__}.{name}")
            command.add_arguments(subparser)
    args = parser.parse_args(argv)
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.getLogger("streamrig_ros.cli").setLevel(logging.INFO)
    command.main(args)
