"""Rules of the source's layout that import-linter cannot state."""

import ast
import re
from collections import Counter
from pathlib import Path

import lineal

PACKAGE = Path(lineal.__file__).parent
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")
}


def files_with(pattern, outside):
    return [
        name
        for name, text in SOURCES.items()
        if re.search(pattern, text) and not name.startswith(outside)
    ]


def repeated(names):
    return [name for name, times in Counter(names).items() if times > 1]


def public_names(text):
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            named = (part for part in ast.walk(node) if isinstance(part, ast.Name))
            yield from (
                part.id
                for part in named
                if isinstance(part.ctx, ast.Store) and part.id[0].isupper()
            )


def test_no_name_means_two_things():
    assert repeated(Path(name).name for name in SOURCES) == ["__init__.py"]
    names = (name for text in SOURCES.values() for name in public_names(text))
    assert repeated(name for name in names if name[0] != "_" and len(name) > 1) == []


def test_only_the_routes_gather_rows():
    assert files_with(r"\bdata\.collect\(\)", "reading/") == ["solvers/routes.py"]


def test_only_data_tests_the_type_of_a_block():
    assert files_with(r"isinstance\(.*Block\b", "data/") == []
