"""Measurements against targets and peers.

A benchmark is any module here with a function `measure(inputs)`, which yields `Figure`s. The first line of its
docstring describes it in `streamrig bench --help`.
"""

from __future__ import annotations

import ast
from pathlib import Path


def benchmarks() -> dict[str, str]:
    """Each one's name and summary. The sources are read and not imported, for some would load torch."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("*.py")):
        module = ast.parse(path.read_text(encoding="utf-8"))
        if any(isinstance(node, ast.FunctionDef) and node.name == "measure" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found
