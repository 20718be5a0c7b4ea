"""Reads nested, frozen dataclasses from YAML's mappings, and refuses what does not fit their types."""

from __future__ import annotations

import difflib
import math
from collections.abc import Sequence
from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import yaml

from streamrig_ros.errors import InputError

T = TypeVar("T")

_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def structured(kind: type[T], values: Any, source: object) -> T:
    """A dataclass may raise ValueError in `__post_init__`, to say what is out of range. `source` names the file."""
    try:
        return _converted(kind, values, "")
    except ValueError as error:
        raise InputError(f"{source}: {error}") from error


def assigned(values: dict[str, Any], assignments: Sequence[str]) -> dict[str, Any]:
    """With each `section.key=value` of a command line put in."""
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        try:
            if not equals:
                raise yaml.YAMLError
            values = _with(values, name.strip().split("."), yaml.safe_load(text))
        except yaml.YAMLError as error:
            raise InputError(f"--set {assignment}: has no value in YAML. Write --set section.key=value.") from error
    return values


def _with(tree: Any, path: list[str], value: Any) -> Any:
    tree = tree if isinstance(tree, dict) else {}
    return {**tree, path[0]: _with(tree.get(path[0]), path[1:], value)} if path else value


def _converted(kind: Any, value: Any, name: str) -> Any:
    if get_origin(kind) is UnionType:  # Only `X | None`.
        return None if value is None else _converted(get_args(kind)[0], value, name)
    if is_dataclass(kind):
        return _section(kind, value, name)
    if get_origin(kind) is tuple:
        items, kinds = value if isinstance(value, list | tuple) else [value], get_args(kind)
        kinds = kinds[:1] * len(items) if kinds[-1] is ... else kinds
        if len(items) != len(kinds):
            raise ValueError(f"{name} cannot be {value!r}. Give a list of {len(kinds)}.")
        return tuple(_converted(each, item, name) for each, item in zip(kinds, items, strict=True))
    if kind is float and type(value) in (int, float, str):  # To YAML, 1e-4 is text.
        try:
            if math.isfinite(number := float(value)):
                return number
        except ValueError:
            pass
    elif type(value) is kind:
        return value
    raise ValueError(f"{name} cannot be {value!r}. Give {_WORDS.get(kind, 'lines of `name: value`')}.")


def _section(kind: Any, values: Any, name: str) -> Any:
    prefix, hints = f"{name}." * bool(name), get_type_hints(kind)
    if isinstance(values, str):  # Short for the first field alone.
        values = {fields(kind)[0].name: values}
    if not isinstance(values, dict):
        raise ValueError(f"{name} cannot be {values!r}. Give lines of `name: value`.")
    for key in values.keys() - hints.keys():
        close = difflib.get_close_matches(str(key), hints, n=1)
        fix = f"Did you mean '{close[0]}'?" if close else f"The settings there are: {', '.join(hints)}."
        raise ValueError(f"unknown setting '{prefix}{key}'. {fix}")
    for each in fields(kind):
        if each.name not in values and each.default is MISSING and each.default_factory is MISSING:
            raise ValueError(f"{prefix}{each.name} is missing. Add it.")
    converted = {key: _converted(hints[key], value, prefix + key) for key, value in values.items()}
    try:
        return kind(**converted)
    except ValueError as error:
        raise ValueError(f"{f'in {name}, ' * bool(name)}{error}. Correct it.") from error
