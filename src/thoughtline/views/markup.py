"""HTML that is escaped by construction: a `str` is always text, and only `element` makes markup."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

import attrs

from thoughtline.escaping import for_terminal

_VOID = frozenset({"base", "meta"})


@attrs.frozen
class Markup:
    source: str


Content: TypeAlias = "Markup | str | Iterable[Content] | None"


def element(name: str, css: str = "", /, *content: Content, **attributes: object) -> Markup:
    """An element of class `css`. In an attribute's name, `_` stands for `-`."""
    opening = f'{name} class="{escape(css)}"' if css else name
    for key, value in attributes.items():
        opening += f' {key.replace("_", "-")}="{escape(for_terminal(str(value)))}"'
    if name in _VOID:
        return Markup(f"<{opening}>")
    return Markup(f"<{opening}>{''.join(map(_source, content))}</{name}>")


def _source(content: Content) -> str:
    if isinstance(content, Markup):
        return content.source
    if isinstance(content, str):
        return escape(for_terminal(content), quote=False)
    return "".join(map(_source, content or ()))
