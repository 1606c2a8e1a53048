"""Let a package offer names without importing their modules until one is used."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def on_demand(package: str, file: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """The `__all__`, `__getattr__` and `__dir__` of a `package`, whose `__init__.py` is `file`.

    The names are those that the file imports from the package's own modules. It does so under
    `if TYPE_CHECKING`, so Python skips those imports, while editors and mypy still see them.
    """
    module_of = {
        name.name: str(line.module)
        for line in ast.walk(ast.parse(Path(file).read_bytes()))
        if isinstance(line, ast.ImportFrom) and str(line.module).startswith(package)
        for name in line.names
    }

    def look_up(name: str) -> Any:
        if name in module_of:
            return getattr(import_module(module_of[name]), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return sorted(module_of), look_up, lambda: sorted(module_of)
