"""Starting and ending ROS in this process."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from streamrig_ros.errors import InputError

DDS_PROFILE = Path(__file__).with_name("fastdds.xml")


def local_only() -> dict[str, str]:
    """The environment that keeps DDS on this machine, in a domain away from the user's robot."""
    humble = os.environ.get("ROS_DISTRO") == "humble"
    confined = {"ROS_LOCALHOST_ONLY": "1"} if humble else {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    domains = [str(domain) for domain in range(20, 100) if str(domain) != os.environ.get("ROS_DOMAIN_ID")]
    return confined | {"ROS_DOMAIN_ID": domains[os.getpid() % len(domains)], "ROS_STATIC_PEERS": ""}


@contextmanager
def ros(args: list[str]) -> Iterator[None]:
    """Signals stay with Python, so that a context is never shut down under a running thread."""
    variables = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"  # Fast DDS 2, and 3
    own_file = any(Path(f"DEFAULT_{name}_PROFILES.xml").exists() for name in ("FASTRTPS", "FASTDDS"))
    if not own_file and not any(os.environ.get(name) for name in variables):
        os.environ.update(dict.fromkeys(variables, str(DDS_PROFILE)))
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
