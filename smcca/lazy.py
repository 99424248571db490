"""Public names that load on first use, so that the command line starts without scikit-learn or numba."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, homes: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`.

    `homes` gives each name's module within the package. A home that ends in a slash, such as
    "plot/", means the module itself.
    """

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{homes[name].removesuffix('/')}")
        return module if homes[name].endswith("/") else getattr(module, name)

    return find, lambda: list(homes)
