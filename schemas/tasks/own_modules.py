"""Imports the module of a user's own task, so that it is never mistaken for another of its name.

A module beside a spec is imported under a private name, and never through `sys.path`, where it or
its neighbours could hide an installed module. Its own `import` statements lead to that name.
"""

import builtins
import contextlib
import hashlib
import importlib.machinery
import importlib.util
import itertools
import os
import pathlib
import re
import sys
from collections.abc import Sequence
from types import CodeType, ModuleType
from typing import Any, NamedTuple

OUR_PACKAGES = ("pipeline", "components", "trainer", "schemas")
_MARK = "__weft"
_SUFFIX = re.compile(rf"{_MARK}\d+")


class _Loaded(NamedTuple):
    name: str
    """Its key in `sys.modules`."""
    digest: str


_loaded: dict[tuple[str, str | None], _Loaded] = {}
_serial_numbers = itertools.count(1)


def find(top: str, folder: str | None) -> importlib.machinery.ModuleSpec | None:
    """Returns the spec of the top-level module or package `top` in `folder`, if it is there."""
    if not folder:
        return None
    # A finder of its own, since a shared one remembers what the folder held earlier.
    sources = (importlib.machinery.SourceFileLoader, importlib.machinery.SOURCE_SUFFIXES)
    compiled = (importlib.machinery.ExtensionFileLoader, importlib.machinery.EXTENSION_SUFFIXES)
    found = importlib.machinery.FileFinder(folder, compiled, sources).find_spec(top)
    return found if found and _sources(found) else None


def load(top: str, folder: str | None) -> str:
    """Imports `top` from `folder`, or else as an installed module. Returns its `sys.modules` key.

    A module is imported once, and again only after `forget_if_edited`.
    """
    found, known = find(top, folder), _loaded.get((top, folder))
    if known and known.name in sys.modules and (found or not _has_lent(top)):
        if found:
            _lend_plain_name(top, sys.modules[known.name])
        return known.name
    if _has_lent(top):
        _unload(top)
    source = digest(top, folder)
    name = _import_privately(top, found) if found else importlib.import_module(top).__name__
    _loaded[top, folder] = _Loaded(name, source)
    return name


def forget_if_edited(top: str, folder: str | None) -> None:
    """Makes the next `load` import the module anew if its source has changed since the last."""
    known = _loaded.get((top, folder))
    if not known or top in OUR_PACKAGES or known.digest == digest(top, folder):
        return
    del _loaded[top, folder]
    importlib.invalidate_caches()
    if known.name == top:
        # Python trusts its bytecode after an edit that kept the size, within the same second.
        for path in _sources(_installed(top)).values():
            with contextlib.suppress(OSError):
                os.remove(importlib.util.cache_from_source(str(path)))
        _unload(top)


def digest(top: str, folder: str | None) -> str:
    """Returns a digest of the module's source on disk, or of every module in the package."""
    whole = hashlib.sha256()
    for name, path in sorted(_sources(find(top, folder) or _installed(top)).items()):
        whole.update(os.fsencode(name) + b"\0" + hashlib.sha256(path.read_bytes()).digest())
    return whole.hexdigest()


def loaded_digest(top: str, folder: str | None) -> str:
    """Returns the `digest` of the source that `load` imported."""
    load(top, folder)
    return _loaded[top, folder].digest


def with_plain_names(text: str) -> str:
    """Returns an error's text with each private module name as the user wrote it."""
    return _SUFFIX.sub("", text)


def _sources(spec: importlib.machinery.ModuleSpec | None) -> dict[str, pathlib.Path]:
    """Returns the source files of a module or package, by their paths within it."""
    if spec is None:
        return {}
    if spec.submodule_search_locations is None:
        return {"": pathlib.Path(str(spec.origin))} if spec.has_location else {}
    found: dict[str, pathlib.Path] = {}
    for root in spec.submodule_search_locations:
        for parent, folders, names in os.walk(root, followlinks=True):
            folders[:] = [name for name in folders if not name.startswith(".")]
            paths = (pathlib.Path(parent, name) for name in names if name.endswith(".py"))
            found |= {str(path.relative_to(root)): path for path in paths if path.is_file()}
    return found


def _installed(top: str) -> importlib.machinery.ModuleSpec | None:
    if _has_lent(top):
        _unload(top)
    with contextlib.suppress(ValueError):  # for a module in memory only, such as `__main__`
        return importlib.util.find_spec(top)
    return None


def _has_lent(top: str) -> bool:
    """Returns whether the plain name `top` stands for a module that was imported privately."""
    return bool(_SUFFIX.search(getattr(sys.modules.get(top), "__name__", "")))


def _lend_plain_name(top: str, module: ModuleType) -> None:
    """Lets `importlib` and `pickle` find the module by its plain name, if nothing else has that."""
    if sys.modules.get(top) is not module and not _installed(top) and top not in sys.modules:
        sys.modules[top] = module


def _unload(top: str) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == top]:
        del sys.modules[name]


def _import_privately(top: str, found: importlib.machinery.ModuleSpec) -> str:
    if isinstance(found.loader, importlib.machinery.ExtensionFileLoader):
        raise ImportError("a compiled module cannot lie beside the spec. Install it")
    name = f"{top}{_MARK}{next(_serial_numbers)}"
    loader = _Loader(name, found.origin) if found.origin else None
    spec = importlib.machinery.ModuleSpec(name, loader, origin=found.origin)
    spec.has_location = found.has_location
    spec.submodule_search_locations = found.submodule_search_locations
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    _lend_plain_name(top, module)
    try:
        if loader:
            loader.exec_module(module)
    except BaseException:
        _unload(name)
        if _has_lent(top):
            _unload(top)
        raise
    return name


class _Loader(importlib.machinery.SourceFileLoader):
    """Runs a privately named module, whose imports of its own package stay within that copy."""

    def get_code(self, fullname: str) -> CodeType:
        # Always from source: cached bytecode can miss an edit.
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        private = self.name.partition(".")[0]
        top = with_plain_names(private)

        def import_(
            name: str,
            globals: Any = None,
            locals: Any = None,
            fromlist: Sequence[str] = (),
            level: int = 0,
        ) -> ModuleType:
            if level == 0 and name.partition(".")[0] == top:
                name = private + name.removeprefix(top)
            return builtins.__import__(name, globals, locals, fromlist, level)

        # A single file that imports its own name means the installed module.
        if hasattr(sys.modules[private], "__path__"):
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": import_}
        super().exec_module(module)


class _Finder:
    """Finds the submodules of privately named packages."""

    @staticmethod
    def find_spec(
        name: str, path: Any, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if path is None or not _SUFFIX.search(name.partition(".")[0]):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec
