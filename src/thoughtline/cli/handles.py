"""A transcript names sessions by the original run's handles. These map them to the replay's."""

import re
from itertools import islice
from typing import Any

from thoughtline.stores.protocol import WINDOW
from thoughtline.tools import Reply
from thoughtline.tools.parameters import squash

_MOST_AWAITED = 1000  # Results follow their calls closely, or never come.


class Handles:
    """One tool's handles. `issued_as` is their key in a reply, `sent_as` their keys in a call."""

    def __init__(self, issued_as: str, *sent_as: str) -> None:
        self._issued_as = issued_as
        self._sent_as = {squash(key) for key in (issued_as, *sent_as)}
        # A pattern, not a parse: clients wrap a long reply in more JSON, or cut it short.
        self._in_result = re.compile(rf"""\b{issued_as}\\*["']:\s*\\*["']([\w-]+)""")
        self._ours: dict[str, str] = {}
        # Ours whose original is unknown: whether each is unfinished, and the wave that it began in.
        self._unclaimed: dict[str, tuple[bool, int]] = {}
        self._wave = 0  # Sessions begun with no handle sent in between are one wave.
        self._claimed: set[str] = set()
        self._awaited: dict[str, str] = {}  # By call id.
        self._foreign: str | None = None
        self.guessed = False  # Whether the last call's handle could have meant another session.

    def translate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments with our handles. One that no result explained means a session that has
        none yet or, failing that, a session from before the transcript began."""
        translated, self._foreign, self.guessed = dict(arguments), None, False
        for key, value in arguments.items():
            if squash(key) in self._sent_as and isinstance(value, str) and value.strip():
                original = value.strip().lower()
                self._wave += 1
                if original not in self._ours and self._unclaimed:
                    self.guessed = len(self._unclaimed) > 1
                    self._claim(original, self._likeliest())
                translated[key] = self._ours.get(original)
                if translated[key] is None and squash(key) == squash(self._issued_as):
                    self._foreign = original
        return translated

    def replied(self, call_id: str | None, reply: Reply) -> None:
        if not (ours := reply.data.get(self._issued_as)):
            return
        if self._foreign:
            self._claim(self._foreign, ours)
        elif ours not in self._claimed:
            self._unclaimed[ours] = (not (reply.thought and reply.thought.final), self._wave)
        if call_id:
            self._awaited[call_id] = ours
            if len(self._awaited) > _MOST_AWAITED:
                del self._awaited[next(iter(self._awaited))]

    def learn(self, call_id: str, content: object) -> None:
        """Read the original handle from the result of a call that was replayed."""
        ours = self._awaited.pop(call_id, None)
        if ours and (found := self._in_result.search(str(content))):
            self._claim(found[1].lower(), ours)

    def _likeliest(self) -> str:
        """Agents that start together tend to go on in the same order."""
        recent = list(islice(reversed(self._unclaimed), WINDOW))
        return max(reversed(recent), key=self._unclaimed.__getitem__)

    def _claim(self, original: str, ours: str) -> None:
        self._ours[original] = ours
        self._claimed.add(ours)
        self._unclaimed.pop(ours, None)
