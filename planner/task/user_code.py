"""Load a class that a user names, and say where in the user's code something went wrong."""

import copyreg
import dis
import functools
import hashlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from planner.errors import InputError, did_you_mean
from planner.files.text import read_bytes

_OURS = Path(__file__).resolve().parents[2]
_OUR_PACKAGES = ("planner", "cluster", "models")
_READS = ("LOAD_ATTR", "LOAD_METHOD")


@dataclass(frozen=True)
class UserClass:
    """A class that a user wrote, such as a task, a network or an avoidance logic."""

    cls: type
    sources: dict[str, str]
    """A hash of each of the user's modules that was read for it."""
    package: str | None = None
    """What workers must import to have it. Without one, the class is pickled whole."""

    @property
    def name(self) -> str:
        return self.cls.__name__

    def where(self, member: str = "", line: int | None = None) -> str:
        """The file and line of the method `member`, or else of the first method. `line` replaces the line."""
        members = [getattr(self.cls, member, None), *vars(self.cls).values()]
        codes = (getattr(inspect.unwrap(each), "__code__", None) for each in members if callable(each))
        code = next(filter(None, codes), None)
        return _place(code.co_filename, line or code.co_firstlineno) if code else self.name

    def fault(self, error: BaseException, member: str = "") -> str:
        """One message, about the user's line that `error` came through."""
        return f"{users_line(error) or self.where(member)}: {described(error)}"

    def names_read(self) -> set[str]:
        """The attributes that the class's own methods read, of any object."""
        members = (getattr(each, "fget", each) for cls in self.cls.__mro__ for each in vars(cls).values())
        codes = [getattr(inspect.unwrap(each), "__code__", None) for each in members if callable(each)]
        names = set()
        while codes:
            if isinstance(code := codes.pop(), CodeType):
                codes += code.co_consts
                names |= {each.argval for each in dis.get_instructions(code) if each.opname in _READS}
        return names

    @contextmanager
    def blamed(self, member: str = "") -> Iterator[None]:
        """Turn an exception into an `InputError` with its `fault`."""
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(self.fault(error, member)) from error


def load_class(named: str | type, flag: str) -> UserClass:
    """Load `FILE.py:CLASS` or `module:CLASS`, or take the class itself. Messages call it `flag`."""
    if isinstance(named, type):
        return _imported(named)
    source, _, name = named.rpartition(":")
    if not source or not name.isidentifier():
        raise InputError(f"{flag} must be FILE.py:CLASS or module:CLASS, not {named!r}")
    is_file = not all(map(str.isidentifier, source.split("."))) or source.endswith(".py")
    try:
        with _borrowing(Path(source).absolute().parent if is_file else Path.cwd()) as read:
            module = _run_file(Path(source)) if is_file else import_module(source)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{users_line(error) or source}: {described(error)}") from error
    if not isinstance(cls := getattr(module, name, None), type):
        known = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise InputError(f"{source}: it has no class {name}" + f"; {did_you_mean(name, known)}" * bool(known))
    if module not in read:
        return _imported(cls)
    files = {each.__name__: Path(each.__file__) for each in read if each.__file__}
    return UserClass(cls, {name: _hash(file.read_bytes()) for name, file in files.items()})


@contextmanager
def users_faults() -> Iterator[None]:
    """Turn an exception that came through the user's code into one message about that line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if line := users_line(error):
            raise InputError(f"{line}: {described(error)}") from error
        raise


def users_line(error: BaseException) -> str | None:
    """The last line of the user's own that `error` came through."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return _place(error.filename, error.lineno)
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((_place(f.filename, f.lineno) for f in frames if _is_users(f.filename)), None)


def described(error: BaseException) -> str:
    """The type and the message of an exception, on one line."""
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {' '.join(text.split())}".removesuffix(": ")


@contextmanager
def _borrowing(folder: Path) -> Iterator[list[ModuleType]]:
    """Import from `folder`, as a script in it would, and list the modules that were found there.

    They leave `sys.modules` afterwards. So cloudpickle sends their classes whole, to workers that lack the
    files, and the next load reads the files afresh.
    """
    read, before = list[ModuleType](), set(sys.modules)
    sys.path.insert(0, str(folder))
    invalidate_caches()
    writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # it could hide a quick edit
    try:
        yield read
    finally:
        sys.dont_write_bytecode = writing
        tops = {name for name in sys.modules.keys() - before if _lies_in(sys.modules[name], folder)}
        names = [name for name in sorted(sys.modules) if name.partition(".")[0] in tops]
        read += [sys.modules.pop(name) for name in names]
        sys.path.remove(str(folder))


def _lies_in(module: ModuleType, folder: Path) -> bool:
    places = vars(module).get("__path__") or [vars(module).get("__file__") or ""]
    return module.__name__ not in _OUR_PACKAGES and Path(next(iter(places))).parent == folder


def _run_file(path: Path) -> ModuleType:
    name = path.stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names or name in _OUR_PACKAGES:
        name += "_"
    code = compile(read_bytes(path), str(path.absolute()), "exec", dont_inherit=True)
    module = sys.modules[name] = ModuleType(name)  # where `dataclass` looks for it
    module.__file__ = code.co_filename
    exec(code, vars(module))
    return module


def _imported(cls: type) -> UserClass:
    """A class that the program has already. One from a script or a notebook is known by its methods."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if file and cls.__module__ != "__main__":
        package = cls.__module__.partition(".")[0] if _is_users(file) else None
        return UserClass(cls, {cls.__module__: _hash(Path(file).read_bytes())}, package)
    texts = []
    for _, method in inspect.getmembers(cls, inspect.isfunction):
        with suppress(OSError):
            texts.append(inspect.getsource(method))
    return UserClass(cls, {cls.__name__: _hash("".join(texts).encode())})


def _is_users(file: str) -> bool:
    """Whether a file of code is the user's own, and not Python's, a library's or ours."""
    path = Path(file)
    libraries = [Path(inspect.__file__).parent, *(_OURS / name for name in _OUR_PACKAGES)]
    is_installed = {"site-packages", "dist-packages"} & {*path.parts}
    if is_installed or file.startswith("<frozen") or path.suffix == ".pyx":
        return False
    return not any(map(path.resolve().is_relative_to, libraries))


def _place(file: str, line: int | None) -> str:
    path = Path(file)
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}, line {line}"


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _reduce_cached(function: Any) -> str | tuple[Callable, tuple]:
    """A `functools.cache` pickles by its name alone, which a module that is sent whole does not have."""
    if function.__module__ in sys.modules and function.__module__ != "__main__":
        return function.__qualname__
    return _cached, (function.__wrapped__, function.cache_parameters())


def _cached(function: Callable, parameters: dict[str, Any]) -> Callable:
    return functools.lru_cache(**parameters)(function)


copyreg.pickle(type(functools.cache(len)), _reduce_cached)
