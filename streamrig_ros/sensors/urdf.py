"""The kinematic tree of a URDF."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.frame_tree import Link
from streamrig_ros.geometry.pose import Pose

URDF_SUFFIXES = ".urdf", ".xml", ".xacro"


@dataclass(frozen=True)
class Description:
    """`links` is by child frame. `driven` lists the links that each name in `joint_states` moves."""

    links: dict[str, Link]
    driven: dict[str, list[Link]]


def parse_urdf(text: str | bytes, source: str) -> Description:
    if "<!ENTITY" in str(text):
        raise InputError(f"{source}: declares XML entities, which can expand without end. Write their values out.")
    try:
        robot = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source}: not valid XML ({error}). Correct it there.") from error
    if robot.tag != "robot":
        raise InputError(f"{source}: its root is <{robot.tag}>, so it is not a URDF. Give the file with <robot>.")
    if any("xacro}" in element.tag for element in robot):
        raise InputError(f"{source}: this is xacro, and not yet URDF. Expand it first: xacro FILE > robot.urdf")
    links: dict[str, Link] = {}
    driven = defaultdict(list)
    for joint in robot.findall("joint"):
        try:
            child, (link, driver) = _frame(joint, "child"), _link(joint)
            if child in links:
                raise ValueError(f"its child '{child}' already has a parent")
        except ValueError as error:
            raise InputError(f"{source}: joint '{joint.get('name')}': {error}. Correct that joint.") from error
        links[child] = link
        if driver:
            driven[driver].append(link)
    return Description(links, dict(driven))


def _link(joint: ElementTree.Element) -> tuple[Link, str]:
    """The joint's link, and the name of the position that moves it, if one does."""
    kind, name, parent = joint.get("type"), joint.get("name", ""), _frame(joint, "parent")
    origin = Pose.from_rpy(_numbers(joint, "origin", "rpy", "0 0 0"), _numbers(joint, "origin", "xyz", "0 0 0"))
    if kind == "fixed":
        return Link.static(parent, f"the joint '{name}'", origin), ""
    if kind in ("floating", "planar"):  # One position cannot place these.
        return Link(parent, f"/tf for the {kind} joint '{name}'", lambda _: origin), ""
    if kind not in ("revolute", "continuous", "prismatic"):
        raise ValueError(f"'{kind}' is not a type of joint")
    axis = _numbers(joint, "axis", "xyz", "1 0 0")
    if not axis.any():
        raise ValueError("its axis is zero")
    screw = np.kron((1, 0) if kind == "prismatic" else (0, 1), axis / np.linalg.norm(axis))
    gain, offset = _numbers(joint, "mimic", "multiplier", "1"), _numbers(joint, "mimic", "offset", "0")
    driver = _attribute(joint, "mimic", "joint", name)
    source = f"'{driver}' in joint_states (or /tf)"
    return Link(parent, source, lambda position: origin @ Pose.exp(screw * (gain * position + offset))), driver


def _attribute(joint: ElementTree.Element, tag: str, name: str, default: str) -> str:
    element = joint.find(tag)
    return default if element is None else element.get(name, default)


def _frame(joint: ElementTree.Element, tag: str) -> str:
    if not (name := _attribute(joint, tag, "link", "")):
        raise ValueError(f'it has no <{tag} link="..."/>')
    return name.lstrip("/")


def _numbers(joint: ElementTree.Element, tag: str, name: str, default: str) -> Array:
    text, count = _attribute(joint, tag, name, default), len(default.split())
    try:
        values = np.array([float(word) for word in text.split()])
    except ValueError:
        values = np.array([])
    if len(values) != count or not np.isfinite(values).all():
        raise ValueError(f'<{tag} {name}="{text}"> must hold {count} numbers, with decimal points and spaces between')
    return values
