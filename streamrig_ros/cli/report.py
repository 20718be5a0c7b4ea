"""`streamrig report`"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from streamrig_ros.files import parsing, replacing
from streamrig_ros.report.page import page
from streamrig_ros.report.run import read_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="OUT", help="folders that `streamrig run` wrote")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="FILE", help="the HTML file to write")


def main(args: argparse.Namespace) -> None:
    write_report(args.runs, args.out)


def write_report(runs: Sequence[Path], out: Path) -> None:
    with parsing(", ".join(map(str, runs)), "what `streamrig run` writes"):
        text = page([read_run(folder) for folder in runs])
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")
    print(f"Wrote {out}")
