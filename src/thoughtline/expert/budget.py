"""Fits sections into a number of characters, and says what that cost."""

from collections.abc import Iterator

import attrs

from thoughtline.expert.sections import Rank, Section

HEADING_ROOM = 30  # Around a title: the mark and the line ends.
_CUT = "\n[cut here]"
_SHORTEST_CUT = 200
_MOST_SPANS = 20


def fit(sections: list[Section], room: int) -> tuple[list[Section], list[str]]:
    """The sections that fit, in their order, and a line for each loss."""
    if sum(map(_size, sections)) <= room:
        return sections, []
    essential = [index for index, each in enumerate(sections) if each.rank is Rank.ESSENTIAL]
    others = sum(_size(each) for each in sections if each.rank is not Rank.ESSENTIAL)
    kept: dict[int, Section] = {}
    # The essentials share the room evenly, but leave up to a quarter for the steps behind them.
    spare = min(others, room // 4)
    for done, index in enumerate(sorted(essential, key=lambda index: _size(sections[index]))):
        kept[index] = _cut(sections[index], (room - spare) // (len(essential) - done))
        room -= _size(kept[index])
    wanted = sorted(set(range(len(sections))) - set(kept), key=lambda i: (sections[i].rank, -i))
    for index in wanted:
        if _size(sections[index]) <= room:
            kept[index] = sections[index]
            room -= _size(kept[index])
    for index in wanted:
        if index not in kept and room > _SHORTEST_CUT + len(sections[index].title):
            kept[index] = _cut(sections[index], room)
            break
    return [kept[index] for index in sorted(kept)], list(_losses(sections, kept))


def _size(section: Section) -> int:
    return HEADING_ROOM + len(section.title) + len(section.text)


def _cut(section: Section, room: int) -> Section:
    if (excess := _size(section) - room) <= 0:
        return section
    return attrs.evolve(section, text=section.text[: -excess - len(_CUT)] + _CUT)


def _losses(sections: list[Section], kept: dict[int, Section]) -> Iterator[str]:
    dropped = [each for index, each in enumerate(sections) if index not in kept]
    if refs := [each.ref for each in dropped if each.ref]:
        yield f"{'steps' if refs[1:] else 'step'} {_spans(refs)}: left out, over the budget"
    for index, each in sorted(kept.items()):
        if each is not sections[index]:
            yield f"{each.title}: cut short, over the budget"
    yield from (f"{each.title}: left out, over the budget" for each in dropped if not each.ref)


def _spans(refs: list[int]) -> str:
    runs: list[list[int]] = []
    for ref in refs:
        if runs and ref == runs[-1][-1] + 1:
            runs[-1].append(ref)
        else:
            runs.append([ref])
    named = ", ".join(f"{r[0]}-{r[-1]}" if r[1:] else str(r[0]) for r in runs[:_MOST_SPANS])
    more = sum(map(len, runs[_MOST_SPANS:]))
    return f"{named} and {more} more" if more else named
