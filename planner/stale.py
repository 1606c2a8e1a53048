"""Keep numba's cache true to the source.

numba checks only the file that defines a function. Our loops also bake in constants and
functions from their neighbours, so after a `git pull` they could silently read the wrong columns.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path


def drop_stale_compiled_code(package: Path) -> None:
    """Forget every cached function of `package` that is older than any of its source files."""
    newest = max((source.stat().st_mtime for source in package.glob("*.py")), default=0)
    for index in package.glob("__pycache__/*.nbi"):
        with suppress(OSError):  # another process was first, or the install is read-only and so unchanged
            if index.stat().st_mtime < newest:
                index.unlink()
