"""Compile loops with numba: quickly, once, and with the few tools that they share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir  # type: ignore[import-untyped]
from numba.core import cgutils, codegen, compiler
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from models.code_cache import CodeCache

# Division by zero gives inf, as in NumPy. Without numba's runtime a loop cannot make arrays, but it
# compiles faster, and takes a row of an array without counting references, which is an atomic operation.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
LINE_BYTES = 64
RANDOM_STRIDE, _STIR, _SHAKE = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
"""The generator SplitMix64 adds the first to its state at each step, and gives out that state `scrambled`."""


def compiled(function: Callable | None = None, **options: Any) -> Any:
    """Decorates a loop that Python calls. The caller makes the arrays for its results."""
    if function is None:
        return partial(compiled, **options)
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    source = Path(function.__code__.co_filename)
    if source.is_file():
        dispatcher._cache = CodeCache(source.parent, f"{source.stem}.{function.__qualname__}")
    return dispatcher


def inlined(function: Callable | None = None, **options: Any) -> Any:
    """Decorates a part of such a loop, which is compiled into its callers. From Python it runs as Python."""
    if function is None:
        return partial(inlined, **options)
    as_part = {"forceinline": True, "pipeline_class": _PartCompiler}
    return register_jitable(**_OPTIONS | as_part | options)(function)


class _PartCompiler(compiler.Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _PartLibrary(target.codegen(), "part"), *rest)


class _PartLibrary(codegen.JITCodeLibrary):
    """Leaves the work to the whole loop. Else a part is optimised and assembled once for each level above."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link to
        for function in self._shared_module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # so that no machine code is made of it


@inlined
def line_start(array: NDArray) -> int:
    """The first index in `array` that starts a cache line. From there on, no vector straddles two lines."""
    return (LINE_BYTES - int(array.ctypes.data % LINE_BYTES)) % LINE_BYTES // array.itemsize


@inlined
def scrambled(bits: Any) -> Any:
    """A hash of 64 unsigned `bits`, in which each of them changes about half of the result's."""
    bits = (bits ^ bits >> np.uint64(30)) * _STIR
    bits = (bits ^ bits >> np.uint64(27)) * _SHAKE
    return bits ^ bits >> np.uint64(31)


@intrinsic
def prefetch(_: Any, row: Any, count: Any) -> Any:
    """Have the processor fetch the first `count` items of a contiguous `row`, without waiting for them."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        start, size = (
            builder.bitcast(array.data, cgutils.voidptr_t),
            builder.mul(array.itemsize, arguments[1]),
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read_data_soon = map(cgutils.int32_t, (0, 3, 1))
        with cgutils.for_range_slice(builder, cgutils.intp_t(0), size, cgutils.intp_t(LINE_BYTES)) as (at, _):
            builder.call(fetch, [builder.gep(start, [at]), *to_read_data_soon])

    return numba.void(row, numba.intp), generate
