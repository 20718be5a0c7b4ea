"""`streamrig replay`"""

from __future__ import annotations

import argparse

from streamrig_ros.cli.options import add_recording, broadcast_from
from streamrig_ros.errors import InputError
from streamrig_ros.ros.replay import Replayer
from streamrig_ros.ros.runtime import plain_node


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    parser.add_argument("--lockstep", action="store_true", help="send each rig when the node has finished the last")
    parser.add_argument("--wait", action="store_true", help="start only when a streamrig node listens")
    parser.add_argument("--rate", type=float, default=1.0, help="speed, as a multiple of real time (default: 1)")
    parser.add_argument("--list", action="store_true", help="only print the node's settings that name the topics")


def main(args: argparse.Namespace) -> None:
    if not args.rate > 0:
        raise InputError(f"--rate cannot be {args.rate}. Give a number above 0.")
    recording, broadcast = broadcast_from(args)
    if args.list:
        print(f"image_topics:={','.join(broadcast.image_topics)}\nprior_topic:={broadcast.prior_topic}")
        return
    with plain_node("streamrig_replay") as node:
        Replayer(node, recording, broadcast).play(lockstep=args.lockstep, need_node=args.wait, rate=args.rate)
    print(f"Replayed {recording.path}")
