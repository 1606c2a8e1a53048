"""Compile loops with numba, and keep their machine code where any install can find it.

numba's own cache watches only the file that defines a function, though a loop also bakes in constants
and functions from its neighbours. It cannot read from a read-only install, and fails without a home
folder. This one is keyed by the content of the function's whole package, wherever that lies.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.extending import register_jitable
from numpy.typing import NDArray
from platformdirs import user_cache_path

__all__ = ["LINE_BYTES", "compiled", "inlined", "line_start"]

# Division by zero gives inf, as in NumPy. Without numba's runtime a loop cannot make arrays, but it
# compiles faster, and takes a row of an array without counting references, which is an atomic operation.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
LINE_BYTES = 64


def compiled(function: Callable | None = None, **options: Any) -> Any:
    """Decorates a loop that Python calls. The caller makes the arrays for its results."""
    if function is None:
        return partial(compiled, **options)
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    source = Path(function.__code__.co_filename)
    if source.is_file():
        dispatcher._cache = _Cache(source.parent, f"{source.stem}.{function.__qualname__}")
    return dispatcher


def inlined(function: Callable | None = None, **options: Any) -> Any:
    """Decorates a part of such a loop, which is compiled into its callers. From Python it runs as Python."""
    if function is None:
        return partial(inlined, **options)
    return register_jitable(**_OPTIONS | options, forceinline=True)(function)


@inlined
def line_start(array: NDArray) -> int:
    """The first index in `array` that starts a cache line. From there on, no vector straddles two lines."""
    return (LINE_BYTES - int(array.ctypes.data % LINE_BYTES)) % LINE_BYTES // array.itemsize


class _Cache(caching.NullCache):
    """A file for each function, signature and processor. With no index, processes need no lock."""

    def __init__(self, package: Path, name: str) -> None:
        self._beside, self._name, self._source = package / "__pycache__", name, _source_digest(package)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for folder in self._folders():
            with suppress(OSError, EOFError, pickle.UnpicklingError):  # missing, or cut short by a crash
                code = pickle.loads((folder / self._file(signature, context)).read_bytes())
                return compiler.CompileResult._rebuild(context, *code)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """With no folder to write to, each process compiles anew."""
        for folder in self._folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                unfinished = folder / f"{uuid.uuid4().hex}.{self._source}.nbc"
                unfinished.write_bytes(serialize.dumps(result._reduce()))
                unfinished.replace(folder / self._file(signature, result.target_context))
                if folder == self._beside:  # the other folders may also serve other versions
                    self._drop_stale()
                return

    def _file(self, signature: Any, context: Any) -> str:
        target = signature, context.codegen().magic_tuple(), numba.__version__, sys.implementation.cache_tag
        return f"{self._name}.{_digest(repr(target).encode())}.{self._source}.nbc"

    def _drop_stale(self) -> None:
        for file in self._beside.glob("*.nbc"):
            if self._source not in file.name:
                file.unlink(missing_ok=True)

    def _folders(self) -> Iterator[Path]:
        if numba.config.CACHE_DIR:
            yield Path(numba.config.CACHE_DIR) / "planner"
            return
        yield self._beside
        with suppress(OSError, RuntimeError):  # no home folder
            yield user_cache_path("planner") / "compiled"
        with suppress(OSError, AttributeError):  # no temporary folder, or no user ids
            private = Path(tempfile.gettempdir()) / f"planner-compiled-{os.getuid()}"
            private.mkdir(mode=0o700, exist_ok=True)
            # What is found there gets run, so nobody else may be able to put anything there.
            if private.lstat().st_uid == os.getuid() and not private.lstat().st_mode & 0o077:
                yield private


@cache
def _source_digest(package: Path) -> str:
    return _digest(b"\0".join(file.read_bytes() for file in [Path(__file__), *sorted(package.glob("*.py"))]))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
