"""A user's trick as text: which files a recipe names, and when two sources are the same code."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

from gaic_lab.hashing import digest


def trick_files(params: Mapping[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """The key, the trick's name and the path of each `file` setting, in the order that the tricks apply."""
    for key, value in sorted(params.items()):
        if named := re.fullmatch(r"(?:teacher\.)?(?:pretrain\.)?tricks\.([^.]+)\.file", key):
            yield key, named[1], value


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def code_digest(source: str) -> str:
    """A digest that ignores comments, docstrings and formatting."""
    return digest(ast.unparse(_WithoutDocstrings().visit(ast.parse(source))))
