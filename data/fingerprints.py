"""Fingerprints of users' code, so that an edit does not go unnoticed: a hash of the files of their project."""

import ast
import dis
import functools
import hashlib
import importlib.util
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePath
from types import CodeType
from typing import Any

_PACKAGE = __name__.partition(".")[0]
_INSTALLED = [
    Path(folder).resolve()
    for folder in (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
]
_ASSIGNING = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
_as_imported: dict[str, tuple[object, bytes]] = {}


def find_module(name: str) -> ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, it runs none of the packages on the way."""
    parent, _, last = name.rpartition(".")
    with suppress(ImportError, ValueError, KeyError):
        if name in sys.modules or not parent:
            return importlib.util.find_spec(name)
        if (package := find_module(parent)) and package.submodule_search_locations:
            return PathFinder.find_spec(last, list(package.submodule_search_locations))
    return None


def _own_file(module: str, package: str) -> Path | None:
    """A module is the user's if it is in their `package`, or is neither installed nor ours."""
    spec, top = find_module(module), module.partition(".")[0]
    origin = getattr(sys.modules.get(module), "__file__", None) or (spec.origin if spec else None)
    if top in (_PACKAGE, *sys.stdlib_module_names - {"__main__"}) or not (origin and Path(origin).is_file()):
        return None
    is_installed = any(Path(origin).resolve().is_relative_to(folder) for folder in _INSTALLED)
    return Path(origin) if top == package or not is_installed else None


def _content(module: str, file: Path) -> bytes:
    """An edit counts once the module is loaded anew, since until then the old code runs."""
    loaded = getattr(sys.modules.get(module), "__spec__", None)
    if loaded is None or _as_imported.get(module, [None])[0] is not loaded:
        _as_imported[module] = loaded, file.read_bytes()
    return _as_imported[module][1]


def _imports(module: str, file: Path, source: bytes) -> Iterator[str]:
    """From the source and not from `sys.modules`, which depends on what else a process has done so far."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    yield module.rpartition(".")[0]
    with suppress(SyntaxError, ValueError, ImportError):  # a compiled module, or one that is never run
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import():
                    yield from (alias.name for alias in node.names)
                case ast.ImportFrom():
                    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
                case ast.Call(func=ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module")):
                    # Its argument may be computed, so any module beside this one may be meant.
                    named = [each.value for each in node.args if isinstance(each, ast.Constant)]
                    beside = (path.relative_to(file.parent).with_suffix("") for path in file.parent.glob("*.py"))
                    yield from (*map(str, named), *(f"{package}.{path}".lstrip(".") for path in beside))


def _project(module: str) -> Iterator[bytes]:
    """The module's file, and each of the user's that it may import, however indirectly."""
    package, waiting, found = module.partition(".")[0], [module], dict[str, bytes | None]()
    while waiting:
        if (name := waiting.pop()) and name not in found:
            found[name] = None
            if file := _own_file(name, package):
                found[name] = source = _content(name, file)
                waiting += _imports(name, file, source)
            else:
                waiting.append(name.rpartition(".")[0])
    return (source for _, source in sorted(found.items()) if source is not None)


def _text(code: CodeType) -> str:
    try:
        return inspect.getsource(code)
    except OSError:  # typed at a prompt
        return repr((code.co_code, code.co_names, [_text(c) if isinstance(c, CodeType) else c for c in code.co_consts]))


def _unassigned(values: dict[str, Any], codes: Sequence[CodeType]) -> tuple[Any, ...]:
    """What the code itself assigns, such as a count of its calls, is state."""
    assigned = {each.argval for code in codes for each in dis.get_instructions(code) if each.opname in _ASSIGNING}
    return tuple(value for name, value in sorted(values.items()) if name not in assigned)


def _attributes(instance: Any) -> tuple[Any, ...]:
    members = {name: member for cls in type(instance).__mro__[::-1] for name, member in vars(cls).items()}
    methods = [each.__code__ for name, each in members.items() if inspect.isfunction(each) and name != "__init__"]
    return _unassigned(dict(getattr(instance, "__dict__", {})), methods)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _frozen(value: Any) -> Any:
    """A notebook has no file to hash, so there its tables count too."""
    if hasattr(value, "__array_interface__"):
        return value.tobytes()
    if isinstance(value, dict):
        return tuple(_frozen(each) for item in value.items() for each in item)
    return tuple(value) if isinstance(value, list) and all(isinstance(each, str) for each in value) else value


def _parts(thing: Any, seen: set[int]) -> Iterator[bytes]:
    """Its project's files, and the constants that were bound to it. Code without a file counts by its own text."""
    if isinstance(thing, str | bytes | int | float | PurePath):
        yield repr(thing).encode()
    elif isinstance(thing, tuple):
        for item in thing:
            yield from _parts(item, seen)
    elif isinstance(thing, property):
        yield from _parts(thing.fget, seen)
    elif isinstance(thing, functools.partial):
        yield from _parts((thing.func, thing.args, *thing.keywords.items()), seen)
    elif inspect.ismethod(thing):
        yield from _parts((thing.__func__, type(thing.__self__), _attributes(thing.__self__)), seen)
    elif callable(thing) and id(thing := inspect.unwrap(thing)) not in seen:
        seen.add(id(thing))
        named = thing if hasattr(thing, "__qualname__") else type(thing)
        module = getattr(named, "__module__", None) or "builtins"
        files = list(_project(module)) if len(seen) == 1 or _own_file(module, "") else []
        yield from (named.__qualname__.encode(), *files)
        is_typed = not files and not find_module(module)  # in a notebook, or at a prompt
        if inspect.isfunction(thing) and (files or is_typed):
            code = thing.__code__
            values = {name: _frozen(thing.__globals__.get(name)) for name in _names(code) if is_typed}
            values |= inspect.getclosurevars(thing).nonlocals
            yield from _parts((_text(code), thing.__defaults__, *_unassigned(values, [code])), seen)
        elif is_typed:
            members = [_frozen(member) for name, member in vars(named).items() if name == "__call__" or name[0] != "_"]
            yield from _parts((*named.__bases__, *members), seen)
        if named is not thing and (files or is_typed):
            yield from _parts(_attributes(thing), seen)


def code_fingerprint(thing: Any) -> str:
    """Of a class or a function."""
    return hashlib.sha256(b"\0".join(_parts(thing, set()))).hexdigest()[:12]
