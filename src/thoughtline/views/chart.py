"""Confidence over time, as inline SVG. Positions are percentages, so text keeps its size."""

from collections.abc import Iterator

from thoughtline.views.markup import Markup, element
from thoughtline.views.outline import Outline, Tag

_MOST_TICKS = 8
_CROWDED = 60


def confidence_chart(outline: Outline) -> Markup | None:
    """None unless some thought states a confidence."""
    count = len(outline.entries)
    stated = [
        (e, e.thought.confidence) for e in outline.entries if e.thought.confidence is not None
    ]
    if not stated:
        return None

    def across(number: int) -> str:
        return f"{100 * (number - 0.5) / count:.2f}"

    line, points = [], []
    for entry, confidence in stated:
        number = entry.thought.number
        x, y = across(number), f"{100 * (1 - confidence):.1f}"
        if entry.live:
            line.append(f"{x},{y}")
        tags = [Tag("Thought", (number,)), Tag(f"confidence {confidence:.2f}"), *entry.fate]
        point = element(
            "circle",
            "" if entry.live else "retired",
            element("title", "", outline.spell(tags)),
            cx=f"{x}%",
            cy=f"{y}%",
            r=2.5 if len(stated) > _CROWDED else 5,
        )
        points.append(element("a", "", point, href=f"#t{number}", tabindex=-1))
    step = -(-count // _MOST_TICKS)
    ticks = (
        element("text", "tick", str(number), x=f"{across(number)}%", y="100%", dy=20)
        for number in range(step, count + 1, step)
    )
    stretched = element(
        "svg",
        "",
        element("polyline", points=" ".join(line)),
        viewBox="0 0 100 100",
        preserveAspectRatio="none",
    )
    description = "Stated confidence, from 0 to 1, by thought number"
    return element(
        "svg", "chart", _grid(), ticks, stretched, points, role="img", aria_label=description
    )


def _grid() -> Iterator[Markup]:
    for level in (0, 0.25, 0.5, 0.75, 1):
        y = f"{100 * (1 - level):g}%"
        yield element("line", x1=0, x2="100%", y1=y, y2=y)
        yield element("text", "level", f"{level:g}", x=-8, y=y, dy=4)
