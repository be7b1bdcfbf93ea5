"""Imports point down the layers."""

import ast
from pathlib import Path

import paribus

LAYERS = [
    "__main__",
    "cli",
    "sklearn",
    "reporting",
    "storage",
    "plots",
    "methods",
    "results",
    "diagnostics",
    "engines",
    "models",
    "data",
    "runtime",
]
ROOT = Path(paribus.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    upward = []
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        layer = LAYERS.index(path.relative_to(ROOT).parts[0].removesuffix(".py"))
        for name in imported(path):
            package, target, *_ = [*name.split("."), ""]
            if package == "paribus" and target != "__version__":
                # The package's own names are the methods and what lies above them.
                allowed = (
                    LAYERS.index(target) >= layer if target in LAYERS else layer < LAYERS.index("reporting")
                )
                upward += [] if allowed else [f"{path.relative_to(ROOT)} imports {name}"]
    assert not upward
