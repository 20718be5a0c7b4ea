"""What pip installs is whole, and names all that it needs."""

import ast
import configparser
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = [path for path in (ROOT / "streamrig_ros").rglob("*") if path.is_file() and "__pycache__" not in path.parts]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "test", "out", "build", "install", "log")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=unwanted)
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        assert {str(path.relative_to(ROOT)) for path in FILES} <= set(wheel.namelist())


def test_what_is_imported_and_what_is_declared_are_the_same():
    nodes = [node for path in FILES if path.suffix == ".py" for node in ast.walk(ast.parse(path.read_bytes()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    # Python 3.14 has `compression`, and the benchmark's peer runs in an environment of its own.
    imported = {name.partition(".")[0] for name in names} - {*sys.stdlib_module_names, "compression", "pyorbslam3"}
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "setup.cfg")
    modules = {"opencv": "cv2", "pyyaml": "yaml", "tf2_ros_py": "tf2_ros"}
    by_pip = {modules.get(name, name) for name in re.findall(r"^\w+", metadata["options"]["install_requires"], re.M)}
    by_ros = {modules.get(name, name) for name in re.findall(r"depend>(\w+)<", (ROOT / "package.xml").read_text())}
    assert by_pip <= imported <= by_pip | by_ros | {"streamrig_ros"}
