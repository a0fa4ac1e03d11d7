"""Sessions in files, in the format that the suffix names."""

import os
import shutil
import tempfile
from pathlib import Path

from thoughtline.core.errors import FormatError, InputError, too_large
from thoughtline.core.limits import MAX_FILE
from thoughtline.core.session import Session
from thoughtline.serializers.formats import (
    JsonLinesSerializer,
    JsonSerializer,
    Serializer,
    YamlSerializer,
)

BY_SUFFIX: dict[str, type[Serializer]] = {
    ".json": JsonSerializer,
    ".jsonl": JsonLinesSerializer,
    ".ndjson": JsonLinesSerializer,
    ".yaml": YamlSerializer,
    ".yml": YamlSerializer,
}


def save(
    session: Session, path: str | os.PathLike[str], serializer: Serializer | None = None
) -> None:
    """Write the session to `path`. A crash leaves the old file or the new one, never a part."""
    write_atomically(path, (serializer or _for_suffix(path)).dumps(session))


def load(path: str | os.PathLike[str], serializer: Serializer | None = None) -> Session:
    """Read the session saved at `path`."""
    serializer = serializer or _for_suffix(path)
    file = Path(os.path.expanduser(path))
    if file.stat().st_size > MAX_FILE:
        raise too_large(str(path), MAX_FILE, "bytes")
    try:
        return serializer.loads(file.read_bytes())
    except FormatError as error:
        raise FormatError(error.code, f"{path}: {error.problem}", error.remedy) from error


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    target = Path(os.path.expanduser(path)).resolve()
    try:
        descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=".thoughtline-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        if target.exists():
            shutil.copymode(target, temporary)
        Path(temporary).replace(target)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _for_suffix(path: str | os.PathLike[str]) -> Serializer:
    suffix = Path(path).suffix.lower()
    if suffix not in BY_SUFFIX:
        raise InputError(
            "unknown_format",
            f"{path}: the suffix names no format.",
            f"Use one of {', '.join(BY_SUFFIX)}.",
        )
    return BY_SUFFIX[suffix]()
