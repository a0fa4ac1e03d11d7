"""Text made safe for JSON, Markdown or a terminal."""

import json
import re

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode

# Control characters but for tab and newline, Unicode's line ends, the marks that reorder text,
# and lone surrogates, which can't be UTF-8.
_NOT_SHOWN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# One class first and its exceptions after, which scans several times faster than a choice.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~$#_:.]"
    r"(?<![^\W_]_(?=[^\W_]))"  # An underscore inside a word is safe.
    # So are a colon and a full stop, but for where GitHub would start a link.
    r"(?<!:(?!//))(?<!(?<!www)\.)"
)
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=:]))")


def to_json(value: object) -> str:
    """Compact JSON on one line, which always encodes as UTF-8."""
    text = _encode(value)
    return text if text.isascii() else _NOT_SHOWN.sub(lambda m: f"\\u{ord(m[0]):04x}", text)


def for_terminal(text: str) -> str:
    """`text` with each control character spelled out, so that none can act."""
    if text.isprintable():
        return text
    return _NOT_SHOWN.sub(lambda m: ascii(m[0])[1:-1], text.replace("\r\n", "\n"))


def for_markdown(text: str) -> str:
    """`text` as one line of Markdown that shows it as written, with `<br>` for its line ends."""
    line = _MARKUP.sub(lambda m: f"\\{m[0]}", for_terminal(text).strip()).replace("\n", "<br>")
    start = _BLOCK_START.match(line)
    return f"{start[0]}\\{line[start.end() :]}" if start else line
