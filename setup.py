"""For pip. colcon builds with CMakeLists.txt, which also generates the messages."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import setup

setup(
    version=ElementTree.parse("package.xml").findtext("version"),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/streamrig_ros"]),
        ("share/streamrig_ros", ["package.xml"]),
        *((f"share/streamrig_ros/{name}", sorted(map(str, Path(name).glob("*.*")))) for name in ("config", "launch")),
    ],
)
