"""Hashes of source code that ignore comments, docstrings and layout."""

import ast
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def hash_sources(paths: Iterable[Path]) -> str:
    """One hash for what these files do, wherever they lie."""
    return digest(sorted(hash_source(path.read_bytes()) for path in paths))


@cache
def hash_source(source: bytes) -> str:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return digest(source.hex())  # Whoever imports it will hear what is wrong.
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            del node.body[0]
    return digest(_outline(tree))


def _outline(part: object) -> object:
    """Across Python versions, `ast.dump` gains empty fields, and `ast.unparse` changes quotes."""
    if isinstance(part, ast.AST):
        fields = {name: _outline(value) for name, value in ast.iter_fields(part) if value != []}
        return [type(part).__name__, fields]
    return list(map(_outline, part)) if isinstance(part, list) else repr(part)
