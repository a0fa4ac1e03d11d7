"""An image as a model gives it: a data URL, bare base64 or a path."""

import re
import zlib
from base64 import b64decode
from pathlib import Path

from thoughtline.core.values import clip
from thoughtline.expert.files import Skipped, read_bytes, within
from thoughtline.expert.limits import MAX_IMAGE_BYTES
from thoughtline.expert.request import Picture

_FORMATS = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)",
    re.DOTALL,
)
# A data URL, one of those four signatures in base64, or more base64 than any path would be.
_INLINE = re.compile(
    r"data:[^,]{0,200},|(?=iVBORw0KGg|/9j/|R0lGOD|UklGR|[A-Za-z0-9+/]{1000})(?![^.]*\.)"
)
NAME_WIDTH = 300


def name_of(source: str) -> str:
    """A short name, so that no prompt or reply repeats a blob."""
    if _INLINE.match(source):
        return f"inline image {zlib.crc32(source.encode(errors='replace')):08x}"
    return clip(source, NAME_WIDTH)


def load(root: Path | None, source: str) -> Picture:
    if inline := _INLINE.match(source):
        data = within(MAX_IMAGE_BYTES, _decode(source[inline.end() :]))
    elif root:
        data = read_bytes(root, source, MAX_IMAGE_BYTES)
    else:
        raise Skipped("a path, and no root folder is set")
    if not (found := _FORMATS.match(data)):
        raise Skipped("not a PNG, JPEG, GIF or WebP image")
    return Picture(name_of(source), f"image/{found.lastgroup}", data)


def _decode(text: str) -> bytes:
    text = "".join(text.split()).rstrip("=")
    try:
        return b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise Skipped("not valid base64") from None
