"""Which notes count. Replies, the audit, the handoff, the views and the expert all ask here.

A later note on the same item takes the place of an earlier one. A note goes when its thought is
revised or discarded, except that an observation outlives a discard, and an input outlives both.
"""

from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from thoughtline.core import notes as n
from thoughtline.core.header import Header
from thoughtline.core.values import MAIN, N, Thought, same

CARRIED_OVER = 0  # In place of a thought's number.

_OBSERVATIONS = (n.Evidence, n.Verdict, n.Quote)
_INPUTS = (n.Background, n.Focus, n.Image, n.Repair)

Stated = tuple[int, Any]  # A thought's number, and one of its notes.


class StandingNotes:
    """Each kind of note is indexed when it is first asked for, and from then on kept current."""

    def __init__(
        self,
        header: Header,
        thoughts: Sequence[Thought],
        retired: Container[int],
        revised: Mapping[int, int],
        toggled: Sequence[int],
    ) -> None:
        parent, self._brief = header.parent, header.brief
        self._carried = (*map(n.Gap, parent.gaps), *parent.notes) if parent else ()
        self._thoughts, self._retired, self._revised = thoughts, retired, revised
        self._items: dict[type[n.Note], dict[Hashable, list[Stated]]] = {}
        self._read: dict[type[n.Note], int] = {}
        self._toggled = toggled
        self._failed: dict[Hashable, Stated] = {}
        self._failed_as_of = -1, 0  # How many thoughts and toggles; -1 is before those carried.
        self._waiters: dict[str, dict[str, None]] = {}  # Ids that waited in any version.

    def of(self, kind: type[N]) -> list[tuple[int, N]]:
        """The note that stands on each item, in the order in which the items were first named."""
        found = map(self._standing, self._index(kind).values())
        return [stated for stated in found if stated]

    def on(self, note: N) -> tuple[int, N] | None:
        """The note that stands on the same item as this one."""
        return self._standing(self._index(type(note)).get(_item(note), []))

    def failed_checks(self) -> Iterable[tuple[int, n.Check]]:
        """Those that stand. Only the items that may have changed are looked at again."""
        read, toggles = self._failed_as_of
        self._failed_as_of = len(self._thoughts), len(self._toggled)
        for number in (*range(read + 1, len(self._thoughts) + 1), *self._toggled[toggles:]):
            for note in self._thoughts[number - 1].notes if number else self._carried:
                if isinstance(note, n.Check):
                    self._look_again(note)
                    self._look_again(attrs.evolve(note, item=None))
        return self._failed.values()

    def _look_again(self, check: n.Check) -> None:
        if (stated := self.on(check)) and not stated[1].passed:
            self._failed[_item(check)] = stated
        else:
            self._failed.pop(_item(check), None)

    def task(self, id: str, without: int | None = None) -> n.Task | None:
        """The task with this id, as it would stand if thought `without` were revised."""
        stated = self._standing(self._index(n.Task).get(id, []), without)
        return stated[1] if stated else None

    def is_awaited(self, id: str) -> bool:
        self._index(n.Task)
        return id in self._waiters

    def waiting_for(self, id: str, without: int | None = None) -> Iterator[n.Task]:
        self._index(n.Task)
        tasks = (self.task(waiter, without) for waiter in self._waiters.get(id, ()))
        return (task for task in tasks if task and id in task.after)

    def _index(self, kind: type[n.Note]) -> dict[Hashable, list[Stated]]:
        if kind not in self._items:
            self._items[kind], self._read[kind] = {}, 0
            self._take(kind, CARRIED_OVER, self._carried)
        for thought in self._thoughts[self._read[kind] :]:
            if thought.notes:
                self._take(kind, thought.number, thought.notes)
        self._read[kind] = len(self._thoughts)
        return self._items[kind]

    def _take(self, kind: type[n.Note], number: int, notes: Sequence[n.Note]) -> None:
        for place, note in enumerate(notes):
            if not isinstance(note, kind):
                continue
            history = self._items[kind].setdefault(_item(note) or (number, place), [])
            if isinstance(note, n.Check) and history and history[-1][0] == number:
                if not history[-1][1].passed:  # Within one thought, the failure wins.
                    continue
            elif kind is n.Task and isinstance(note, n.Task):
                for id in note.after:
                    self._waiters.setdefault(id, {})[note.id] = None
            history.append((number, note))

    def _standing(self, history: list[Stated], without: int | None = None) -> Stated | None:
        while history and self._is_gone_for_good(*history[-1]):
            history.pop()
        unrated = None
        for number, note in reversed(history):
            if number == without or not self._counts(number, note):
                continue
            if isinstance(note, n.Issue) and note.rating is None:
                unrated = unrated or (number, note)  # Naming it again keeps its severity.
            elif isinstance(note, n.Check) and self._was_put_right(number, note):
                return None
            else:
                return number, note
        return unrated

    def _was_put_right(self, number: int, check: n.Check) -> bool:
        """Whether a whole aspect failed, and each of the brief's items in it has passed since."""
        if check.passed or check.item or self._brief is None:
            return False
        items = self._brief.requirements.get(check.aspect, ())
        since = (self.on(attrs.evolve(check, item=item)) for item in items)
        return bool(items) and all(s and s[0] > number and s[1].passed for s in since)

    def _is_gone_for_good(self, number: int, note: n.Note) -> bool:
        """A revision on a branch may yet be discarded, which would bring the note back."""
        if self._counts(number, note):
            return False
        revision = self._revised.get(number)
        return revision is None or self._thoughts[revision - 1].branch == MAIN

    def _counts(self, number: int, note: n.Note) -> bool:
        if number not in self._retired or isinstance(note, _INPUTS):
            return True
        return isinstance(note, _OBSERVATIONS) and number not in self._revised


def _item(note: n.Note) -> Hashable:
    """What a note is about, or None if no later note can take its place."""
    if isinstance(note, n.Check):
        return note.aspect, note.item and same(note.item)
    if isinstance(note, n.Task):
        return note.id
    if isinstance(note, n.Symbol):  # Case matters in code.
        return n.NOTE_TYPES[n.Symbol], note.text.strip()
    if isinstance(note, n.TextNote):
        return n.NOTE_TYPES[type(note)], same(note.text)
    return note if isinstance(note, n.File | n.Image) else None
