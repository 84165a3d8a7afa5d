"""Makes modules that arrived as text importable, so that a program of several files needs no file on the node."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Dict, Optional


class Sources:
    def __init__(self, sources: Dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: object) -> Optional[ModuleSpec]:
        is_package = any(known.startswith(name + ".") for known in self.sources)
        if is_package or name in self.sources:
            return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources.get(module.__name__, ""), module.__name__, "exec"), vars(module))


def run(sources: Dict[str, str], main: str) -> None:
    sys.path[:] = filter(None, sys.path)  # Files in the home folder must not shadow libraries.
    sys.meta_path.insert(0, Sources(sources))
    importlib.import_module(main).main()
