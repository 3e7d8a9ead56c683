"""Users' own classes and functions: found by name, and fingerprinted so that an edit does not go unnoticed."""

import dis
import functools
import hashlib
import inspect
import pkgutil
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

from .errors import InputError


def name_of(cls: type) -> str:
    if "<locals>" in cls.__qualname__:
        raise InputError(f"{cls.__name__} is defined inside a function, so a saved model could not find it again.")
    if cls.__module__ == "__main__":
        warnings.warn(f"Only this script can load a model that uses {cls.__name__}. Move it to a module.", stacklevel=4)
    return f"{cls.__module__}:{cls.__qualname__}"


def resolve(name: str, what: str, built_in: Sequence[str] = ()) -> Any:
    """Imports `package.module:Name`. `what` and `built_in` are for the message."""
    if not isinstance(name, str) or ":" not in name:
        raise InputError(f"{what} cannot be {name!r}: give {', '.join(built_in)}, or your own as package.module:Name.")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{what} is {name}, which cannot be imported: {error}. "
            "Write it as package.module:Name, and install its package or put its folder on PYTHONPATH."
        ) from None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _outer_values(function: Any) -> list[Any]:
    """What a function reads from around it. What it also assigns, such as a count of its calls, is state."""
    code, instructions = function.__code__, list(_instructions(function.__code__))
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    outer = function.__globals__ | dict(zip(code.co_freevars, cells, strict=True))
    assigned = {each.argval for each in instructions if each.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    read = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"} | set(code.co_freevars)
    return [outer.get(name) for name in sorted(read - assigned)]


def _text_of(code: CodeType) -> str:
    try:
        return inspect.getsource(code)
    except OSError:  # typed at a prompt
        return repr((code.co_code, [_text_of(c) if isinstance(c, CodeType) else c for c in code.co_consts]))


def _contents(thing: Any, package: str, seen: set[Any]) -> Iterator[str]:
    """Source and constants, as far as `thing` reaches within `package`. Not lists or dicts, which may be state."""
    if isinstance(thing, str | bytes | int | float):
        yield repr(thing)
    elif isinstance(thing, tuple):
        for item in thing:
            yield from _contents(item, package, seen)
    elif isinstance(thing, functools.partial):
        yield from _contents((thing.func, thing.args, *thing.keywords.items()), package, seen)
    elif inspect.ismethod(thing):
        yield from _contents((thing.__func__, thing.__self__), package, seen)
    elif hasattr(thing, "__wrapped__"):
        yield from _contents(inspect.unwrap(thing), package, seen)
    elif not (inspect.isclass(thing) or inspect.isfunction(thing)):
        yield from _contents(type(thing), package, seen)
    elif _package_of(thing) == package and thing not in seen:
        seen.add(thing)
        if inspect.isclass(thing):
            members = [member for name, member in vars(thing).items() if callable(member) or not name.startswith("_")]
            yield from _contents((*thing.__bases__, *members), package, seen)
        elif "__create_fn__" not in thing.__code__.co_qualname:
            # That leaves out what `dataclass` generates, which differs between Pythons.
            yield _text_of(thing.__code__)
            yield from _contents((thing.__defaults__, *_outer_values(thing)), package, seen)


def _package_of(thing: Any) -> str:
    thing = thing.func if isinstance(thing, functools.partial) else thing
    return (getattr(thing, "__module__", None) or "").partition(".")[0]


def code_fingerprint(thing: Any) -> str:
    """Changes when a class or function is edited, or anything of its own package that it uses by name."""
    return hashlib.sha256("\n".join(_contents(thing, _package_of(thing), set())).encode()).hexdigest()[:12]
