"""`streamrig convert`"""

from __future__ import annotations

import argparse
from pathlib import Path

from streamrig_ros.cli.options import add_recording, broadcast_from
from streamrig_ros.recordings.convert import write_bag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    parser.add_argument("-o", "--out", type=Path, required=True, help="the bag's folder, which must not exist")
    parser.add_argument(
        "--storage", choices=("mcap", "sqlite3"), default="mcap", help="Humble plays only sqlite3 as it comes"
    )


def main(args: argparse.Namespace) -> None:
    recording, broadcast = broadcast_from(args)
    write_bag(recording, broadcast, args.out, sqlite=args.storage == "sqlite3")
    base_frame = recording.base_frame or broadcast.frames[0]
    prior = f" prior_topic:={broadcast.prior_topic}" if broadcast.prior_topic else ""
    print(f"Wrote {args.out}, for image_topics:={','.join(broadcast.image_topics)} base_frame:={base_frame}{prior}")
