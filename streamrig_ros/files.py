"""Reading the YAML that users edit, and writing files whole or not at all."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import yaml

from streamrig_ros.errors import InputError

MAX_TEXT_BYTES = 16 << 20
MAX_YAML_BYTES = 1 << 20
MAX_YAML_VALUES = 20_000
_TOO_MANY = f"it expands to more than {MAX_YAML_VALUES} values"


class _Loader(yaml.SafeLoader):
    _values = 0

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        self._values += 1
        if self._values > MAX_YAML_VALUES:  # Parsing the rest would take seconds.
            raise yaml.MarkedYAMLError(problem=_TOO_MANY)
        return super().compose_scalar_node(anchor)

    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases let a few lines stand for billions of values."""
        pending = [node]
        for _ in range(MAX_YAML_VALUES):
            if not pending:
                return super().construct_document(node)
            if isinstance(inner := pending.pop(), yaml.SequenceNode):
                pending += inner.value
            elif isinstance(inner, yaml.MappingNode):
                pending += (value for _, value in inner.value)
            if len(pending) > MAX_YAML_VALUES:
                break
        raise yaml.MarkedYAMLError(problem=_TOO_MANY)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML keeps the last of two equal keys, which would silently lose a camera or a setting."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:opencv-matrix", cast(Any, _Loader.construct_yaml_map))


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """The content of a calibration, a description or a settings file."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    if len(content) > limit:
        raise InputError(f"{path}: larger than {limit >> 20} MiB, so not the text file expected here.")
    return content


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Of a table of any length: each line that is neither blank nor a comment, with its number."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from ((n, text) for n, line in enumerate(file, 1) if (text := line.partition("#")[0].strip()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Check the path, or save it again as UTF-8.") from error


@contextmanager
def parsing(source: object, what: str) -> Iterator[None]:
    """Turns the errors of picking values out of a file into one message. `what` is the file that was expected."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{source}: it has no {error}. Check it against {what}.") from error
    except (ValueError, TypeError, AttributeError, IndexError, ArithmeticError) as error:
        raise InputError(f"{source}: {error}. Check it against {what}.") from error


def read_yaml(path: Path) -> dict[Any, Any]:
    # OpenCV's first line, `%YAML:1.0`, is not YAML: make it a comment.
    content = re.sub(rb"%YAML:", b"#YAML:", read_bytes(path, MAX_YAML_BYTES), count=1)
    try:
        document = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}. Correct the YAML there.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not YAML in UTF-8. Check the path, or save it again as UTF-8.") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected lines of `name: value`, and found none. Check the path.")
    return document


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file to write, which takes the place of `path` only if the block ends well."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
