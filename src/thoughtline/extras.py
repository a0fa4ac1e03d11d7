"""One message for every optional dependency that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that `extra` provides, so that a failure names it."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This needs thoughtline's {extra!r} extra ({error}). "
            f'From a checkout, run: pip install ".[{extra}]"'
        ) from error
