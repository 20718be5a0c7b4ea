"""`streamrig bench`"""

from __future__ import annotations

import argparse
import json
import shutil
import sys
from importlib import import_module
from pathlib import Path

from streamrig_ros.benchmark import benchmarks
from streamrig_ros.benchmark.figures import Figure, document, machine, table
from streamrig_ros.benchmark.inputs import Inputs
from streamrig_ros.cli.options import add_network, config_from
from streamrig_ros.errors import InputError
from streamrig_ros.files import replacing
from streamrig_ros.recordings.folder import Folder

# The others take minutes, or write gigabytes of weights.
_QUICK = "startup", "speed", "tools", "stereo", "rest", "cameras"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "benchmarks:\n" + "\n".join(f"  {name:<14} {summary}" for name, summary in benchmarks().items())
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help=f"or `all` (default: {' '.join(_QUICK)})")
    parser.add_argument(
        "--recording", action="append", default=[], type=Path, metavar="DIR", help="a folder with truth; repeatable"
    )
    parser.add_argument("--orbslam3", metavar="PYTHON", help="a Python that has pyorbslam3, to run that peer")
    parser.add_argument("--repeats", type=int, default=Inputs.repeats, metavar="N", help="runs behind each median")
    parser.add_argument("--seeds", type=int, default=Inputs.seeds, metavar="N", help="simulated walks, and thinnings")
    parser.add_argument("--first-seed", type=int, default=0, metavar="N", help="the seed and world of the first")
    parser.add_argument("--seconds", type=float, default=Inputs.seconds, metavar="S", help="a simulated walk's length")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--estimator", metavar="E", help="the one that is timed (default: by the model)")
    add_network(parser)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="one of its settings")
    parser.set_defaults(config=None)


def main(args: argparse.Namespace) -> None:
    inputs = _checked(args)
    results: dict[str, list[Figure]] = {}
    for name in list(benchmarks()) if "all" in args.names else args.names or _QUICK:
        results[name] = []
        for figure in import_module(f"streamrig_ros.benchmark.{name}").measure(inputs):
            print(f"{name}: {figure.input}: {figure.quantity}: {figure.value:.3g}", file=sys.stderr)
            results[name].append(figure)
        if not results[name]:
            print(f"{name}: nothing to measure. Give --recording, of a rig that suits it.", file=sys.stderr)
    print(table(results))
    print("\n" + ", ".join(f"{key} {value}" for key, value in machine().items()))
    if args.json:
        with replacing(args.json) as temporary:
            temporary.write_text(json.dumps(document(results), indent=2) + "\n")


def _checked(args: argparse.Namespace) -> Inputs:
    """A run is long, so whatever can be found wrong is found first."""
    known = benchmarks()
    if unknown := [name for name in args.names if name not in (*known, "all")]:
        raise InputError(f"there is no benchmark '{unknown[0]}'. Choose from {', '.join(known)}.")
    if min(args.repeats, args.seeds) < 1 or not args.seconds >= 1 or args.first_seed < 0:
        raise InputError("--repeats, --seeds and --seconds must each be at least 1, and --first-seed at least 0.")
    if args.json and (args.json.is_dir() or not args.json.parent.is_dir()):
        raise InputError(f"{args.json}: cannot be written. Name a file in a folder that exists.")
    python = args.orbslam3 and shutil.which(args.orbslam3)
    if args.orbslam3 and not python:
        raise InputError(f"{args.orbslam3}: no such program. Give the python of an environment that has pyorbslam3.")
    for path in args.recording:
        if not path.is_dir():
            raise InputError(f"{path}: no such folder. Give a recording's, with cam0/, cam1/ and groundtruth.tum.")
        Folder(path, cameras=(0, 1))
    # Not resolved: a virtual environment's python is a link, and knows its packages by the link's own place.
    peer = Path(python).absolute() if python else None
    return Inputs(args.recording, peer, args.repeats, args.seeds, args.seconds, args.first_seed, config_from(args))
