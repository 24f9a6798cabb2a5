"""Makes the module paths and names of earlier releases import, by the tables of `schemas.moves`."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from schemas import moves


def _pairs(names: str) -> dict[str, str]:
    """Reads `a b=c` as `{"a": "a", "b": "c"}`."""
    return {name.partition("=")[0]: name.rpartition("=")[2] for name in names.split()}


MOVED = {
    f"{old_package}.{old}": f"{new_package}.{new}"
    for (old_package, new_package), names in moves.MODULES.items()
    for old, new in _pairs(names).items()
}
"""The current path of each module that has moved."""

_OLD_PACKAGES = {old for old, _ in moves.MODULES if "." in old}


def _forward_names(module: ModuleType) -> None:
    """Lets the module answer for the names that it has renamed or given away."""
    path = module.__name__
    renamed, heirs = _pairs(moves.NAMES.get(path, "")), moves.SPLITS.get(path, "").split()
    submodules = getattr(module, "__path__", None)

    def find(name: str) -> Any:
        # `from package import name` asks for an attribute before it imports a submodule.
        is_submodule = submodules and PathFinder.find_spec(f"{path}.{name}", submodules)
        if not name.startswith("_") and not is_submodule:
            current = renamed.get(name, name)
            if current in vars(module):
                return vars(module)[current]
            for heir in map(importlib.import_module, heirs):
                if hasattr(heir, current):
                    return getattr(heir, current)
        raise AttributeError(f"module {path!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = find


class _MovedModule(Loader):
    """Puts the module itself under its old path, so that both paths share its state."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])

    def get_code(self, name: str) -> CodeType:
        """Serves `python -m old.path`."""
        source = f"import runpy; runpy.run_module({MOVED[name]!r}, run_name='__main__')"
        return compile(source, name, "exec")


class _RemovedPackage(Loader):
    def exec_module(self, module: ModuleType) -> None:
        _forward_names(module)


class _ChangedModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _forward_names(module)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in MOVED:
            return ModuleSpec(name, _MovedModule())
        is_changed = name in moves.SPLITS or name in moves.NAMES
        if not is_changed and name not in _OLD_PACKAGES:
            return None
        spec = PathFinder.find_spec(name, path)
        # In an updated checkout, a removed package's folder may still hold a `__pycache__`.
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _RemovedPackage(), is_package=True)
        if is_changed:
            spec.loader = _ChangedModule(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder())
