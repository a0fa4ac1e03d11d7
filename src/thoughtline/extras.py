"""Imports that wait until they are needed: slow modules, and optional dependencies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that `extra` provides, so that a failure names it."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This needs the {extra!r} extra, thoughtline[{extra}] ({error}). "
            f'From a checkout, run: pip install ".[{extra}]"'
        ) from error


def lazy_names(package: str, **modules: str) -> Callable[[str], object]:
    """A package's `__getattr__`, which imports each name from its module on first use."""

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return find
