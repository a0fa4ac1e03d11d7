"""Cut a reply down to a number of characters of JSON."""

from typing import Any

from thoughtline.core.values import clip
from thoughtline.escaping import to_json

LONGEST_REPLY = 60_000  # Well within the 25,000 tokens that Claude Code takes from a tool.
SHORTEST_CUT = 160  # A text is cut no shorter than this; past that, whole items are left out.

_MOST_TOLD = 20


def size(value: object) -> int:
    """The length of its JSON, with the comma after it."""
    return len(to_json(value)) + 1


def fit_text(text: str, most: int) -> str:
    text = clip(text, max(most, 1))
    while len(text) > 1 and (cost := size(text)) > most:
        text = clip(text, max(min(len(text) - 1, len(text) * most // cost), 1))
    return text


def fit(value: Any, most: int) -> Any:
    """A JSON value cut to fit: the longest texts first, and then the ends of lists."""
    if isinstance(value, str):
        return fit_text(value, most)
    if not isinstance(value, list | dict) or size(value) <= most:
        return value
    if isinstance(value, dict):
        parts = _share(list(value.values()), most - sum(map(size, value)) - 3)
        return dict(zip(value, parts, strict=True))
    kept, used = [], 3
    for item in value:
        used += min(size(item), SHORTEST_CUT)
        if used > most:
            break
        kept.append(item)
    return _share(kept, most - 3)


def _share(items: list[Any], most: int) -> list[Any]:
    """Each item gets an even share, and what a short one does not use goes to the others."""
    for done, index in enumerate(sorted(range(len(items)), key=lambda i: size(items[i]))):
        items[index] = fit(items[index], most // (len(items) - done))
        most -= size(items[index])
    return items


def abridge(lines: list[str], what: str = "mistakes") -> list[str]:
    """Few enough lines to tell a model, each once."""
    unique = list(dict.fromkeys(lines))
    if len(unique) <= _MOST_TOLD:
        return unique
    return [*unique[:_MOST_TOLD], f"There were {len(unique) - _MOST_TOLD} more {what}."]


def add_notice(data: dict[str, Any], notice: str) -> None:
    if notice not in (earlier := data.get("notice", "")):
        data["notice"] = f"{earlier} {notice}".lstrip()
