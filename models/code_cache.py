"""Keep compiled machine code where any install can find it.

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
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

_COMPILER = Path(__file__).with_name("compiled.py")  # its options and its parts are in all machine code


class CodeCache(caching.NullCache):
    """A file for each function, signature and processor. With no index, processes need no lock."""

    def __init__(self, package: Path, name: str) -> None:
        self._beside, self._name, self._source = package / "__pycache__", name, _source_digest(package)

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # not `refresh`, which would load all that numba needs to compile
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
    return _digest(b"\0".join(file.read_bytes() for file in [_COMPILER, *sorted(package.glob("*.py"))]))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
