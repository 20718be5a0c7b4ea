"""Starting and ending ROS in this process."""

from __future__ import annotations

import json
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError

DDS_PROFILE = Path(__file__).with_name("fastdds.xml")
_SEGMENT_BYTES = 128 << 20  # as in that profile
_SHARED_MEMORY = Path("/dev/shm")

N = TypeVar("N", bound=Node)


def local_only() -> dict[str, str]:
    """The environment that keeps DDS on this machine, in a domain away from the user's robot."""
    humble = os.environ.get("ROS_DISTRO") == "humble"
    confined = {"ROS_LOCALHOST_ONLY": "1"} if humble else {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    domains = [str(domain) for domain in range(20, 100) if str(domain) != os.environ.get("ROS_DOMAIN_ID")]
    return confined | {"ROS_DOMAIN_ID": domains[os.getpid() % len(domains)], "ROS_STATIC_PEERS": ""}


@contextmanager
def ros(args: list[str]) -> Iterator[None]:
    """Signals stay with Python, so that a context is never shut down under a running thread."""
    _offer_profile()
    try:
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS did not start: {error}. Check the --ros-args and the parameter file.") from error
    try:
        yield
    finally:
        rclpy.try_shutdown()


@contextmanager
def plain_node(name: str) -> Iterator[Node]:
    with ros([]):
        node = Node(name)
        try:
            yield node
        finally:
            node.destroy_node()


@contextmanager
def spinning(args: list[str], create: Callable[[], N]) -> Iterator[tuple[N, SingleThreadedExecutor]]:
    """A process's one node, with the package's log. On one thread, for rclpy's threaded executor starves callbacks."""
    with ros(args):
        node, executor = create(), SingleThreadedExecutor()
        package_log = logging.getLogger("streamrig_ros")
        package_log.addHandler(RosLog(node.get_logger()))
        package_log.setLevel(logging.INFO)
        package_log.propagate = False
        try:
            executor.add_node(node)
            yield node, executor
        finally:
            executor.shutdown(timeout_sec=0)
            node.destroy_node()


@contextmanager
def node_process(config: Config) -> Iterator[tuple[int, Callable[[], None]]]:
    """`odometry_node` beside this process. Gives its id, and a function that raises if it has ended."""

    def watch() -> None:
        if process.poll() is not None:
            raise InputError(f"the node ended with code {process.returncode}. Its own message is above.")

    parameters = (word for name, value in config.changed().items() for word in ("-p", f"{name}:={json.dumps(value)}"))
    with subprocess.Popen([sys.executable, "-m", "streamrig_ros.cli.node", "--ros-args", *parameters]) as process:
        try:
            yield process.pid, watch
        finally:
            process.terminate()


def _offer_profile() -> None:
    variables = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"  # Fast DDS 2, and 3
    own_file = any(Path(f"DEFAULT_{name}_PROFILES.xml").exists() for name in ("FASTRTPS", "FASTDDS"))
    if own_file or any(os.environ.get(name) for name in variables):
        return
    if _SHARED_MEMORY.is_dir() and shutil.disk_usage(_SHARED_MEMORY).free < 2 * _SEGMENT_BYTES:
        logging.getLogger(__name__).warning(
            "%s is too small for the DDS profile, so large images may get lost. Give a container --shm-size=1g.",
            _SHARED_MEMORY,
        )
        return
    # The newer Fast DDS warns of the older name. Without a distribution, rclpy is Jazzy's.
    newer = (os.environ.get("ROS_DISTRO") or "jazzy") not in ("humble", "iron", "jazzy")
    os.environ[variables[newer]] = str(DDS_PROFILE)


class RosLog(logging.Handler):
    """Sends the package's log to a node's logger."""

    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties each line of code to one severity.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))
