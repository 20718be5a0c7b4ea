"""One setting of a frozen dataclass: how it is declared and described, and how what a user typed becomes its value."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import Field, field
from pathlib import Path
from typing import Any, TypeVar

import yaml

from streamrig_ros.errors import InputError

T = TypeVar("T")


def setting(default: T, doc: str, *, choices: tuple[str, ...] = (), within: tuple[float, float] | None = None) -> T:
    return field(default=default, metadata={"doc": doc, "choices": choices, "within": within})


def check_settings(owner: object, settings: Mapping[str, Field[Any]]) -> None:
    """For `__post_init__`: gives each value its default's type, or refuses it by the name that users see."""
    for name, declared in settings.items():
        object.__setattr__(owner, declared.name, _checked(name, declared, getattr(owner, declared.name)))


def describe(setting: Field[Any]) -> str:
    """What a setting accepts."""
    if choices := setting.metadata["choices"]:
        return "one of " + ", ".join(choices)
    if within := setting.metadata["within"]:
        return f"{'a whole' if isinstance(setting.default, int) else 'a'} number from {within[0]} to {within[1]}"
    return {bool: "true or false", str: "text", tuple: "a list of names"}[type(setting.default)]


def _checked(name: str, setting: Field[Any], given: Any) -> Any:
    try:
        value = _converted(type(setting.default), given)
        choices, within = setting.metadata["choices"], setting.metadata["within"]
        if choices:
            value = value.lower()
        if (not choices or value in choices) and (not within or within[0] <= value <= within[1]):
            return value
    except (ValueError, TypeError, yaml.YAMLError):
        pass
    shown = repr(given) if isinstance(given, (str, int, float)) else f"this {type(given).__name__}"
    raise InputError(f"{name} cannot be {'empty' if given is None else shown}. Give {describe(setting)}.")


def _converted(kind: type, value: Any) -> Any:
    if kind is tuple:
        if isinstance(value, (str, Path)) or value is None:
            text = _converted(str, value)
            value = yaml.safe_load(text) if text.startswith("[") else text.split(",")
        if not isinstance(value, (list, tuple)):
            raise TypeError
        return tuple(name for item in value if (name := _converted(str, item)))
    if isinstance(value, (list, tuple, dict)):
        raise TypeError
    if kind is str:
        return "" if value is None else str(value).strip()
    if kind is bool:
        value = yaml.safe_load(value) if isinstance(value, str) else value
        if value not in (True, False):
            raise ValueError
        return bool(value)
    number = float(value)
    if isinstance(value, bool) or not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise ValueError
    return kind(number)
