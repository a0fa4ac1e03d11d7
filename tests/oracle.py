"""What stands, worked out slowly from a session's thoughts alone, as the manual words it."""

from thoughtline.notes import Closure, Evidence, Proposal, Quote, Verdict

CONTRARY = {"supports": "refutes", "refutes": "supports"}


class Oracle:
    def __init__(self, thoughts):
        self.thoughts = {t.number: t for t in thoughts if t.kind != "review"}
        self.discarded = {}  # Each thought's number, and that of the consolidation.
        self.open = set()
        self.closed = set()  # Named by a consolidation.
        for thought in self.thoughts.values():
            self.open |= {thought.branch} - {"main"}
            self._close_branches(thought)

    def _close_branches(self, by):
        closures = by.notes_of(Closure)
        named = {closure.branch for closure in closures}
        so_far = [t for t in self.thoughts.values() if t.number < by.number]
        dropped = {closure.branch for closure in closures if not closure.kept}
        for t in so_far:
            parent = self.thoughts.get(t.origin)
            grew_from_it = parent and parent.branch in dropped
            if grew_from_it and t.branch not in {by.branch, *named}:
                dropped.add(t.branch)
        for t in so_far:
            if t.branch in dropped:
                self.discarded.setdefault(t.number, by.number)
        self.open -= named | dropped
        self.closed |= named

    def notes(self, kind):
        return [(n, note) for n, t in self.thoughts.items() for note in t.notes_of(kind)]

    def _first_version(self, number):
        while earlier := self.thoughts[number].revises:
            number = earlier
        return number

    def versions(self, number):
        first = self._first_version(number)
        return [n for n in self.thoughts if self._first_version(n) == first]

    def is_revised(self, number):
        if number in self.discarded:  # Nothing brings it back.
            by = [n for n, t in self.thoughts.items() if t.revises == number]
            return any(self.discarded.get(n, 10**9) >= self.discarded[number] for n in by)
        return any(n > number and n not in self.discarded for n in self.versions(number))

    def is_live(self, number):
        return not (number in self.discarded or self.is_revised(number))

    def is_stale(self, number):
        cited = [n for n in self.thoughts[number].cites if n in self.thoughts]
        return any(self.is_revised(n) and self._replaced_at(n) > number for n in cited)

    def _replaced_at(self, number):
        return max(n for n, t in self.thoughts.items() if t.revises == number)

    def proposal(self, id):
        return next(n for n, _ in self.notes(Proposal) if self.thoughts[n].hypothesis == id)

    def verdicts(self, id):
        return [(n, note.outcome) for n, note in self.notes(Verdict) if note.hypothesis == id]

    def verdict(self, id):
        """The number and the outcome of the verdict that stands, or two Nones."""
        for number, outcome in self.verdicts(id)[-1:]:
            if outcome in CONTRARY and not self.is_revised(number):
                return number, outcome
        return None, None

    def replacements(self, id):
        return [n for n, p in self.notes(Proposal) if p.replaces == id and n not in self.discarded]

    def status(self, id):
        _, outcome = self.verdict(id)
        if outcome == "refutes":
            return "refuted"
        if self.replacements(id) or self.is_revised(self.proposal(id)):
            return "revised"
        if outcome == "supports":
            return "verified"
        seen = any(note.hypothesis == id for _, note in self.notes(Evidence))
        return "testing" if seen or self.verdicts(id) else "proposed"

    def is_open(self, id):
        return self.status(id) in ("proposed", "testing") and self.is_live(self.proposal(id))

    def is_observation(self, number):
        thought = self.thoughts[number]
        offers_an_option = thought.origin or thought.notes_of(Proposal)
        quotes = thought.notes_of(Quote) and not offers_an_option
        return bool(quotes or thought.notes_of(Verdict) or thought.notes_of(Evidence))

    def is_gone(self, number):
        dropped = number in self.discarded and not self.is_observation(number)
        return dropped or self.is_revised(number)

    def enders(self, number):
        """The thoughts that say that this one can't be built on. It is empty if it can."""
        thought, found = self.thoughts[number], set()
        if self.is_revised(number):
            found |= {n for n in self.versions(number) if n > number}
        if self.is_gone(number) and number in self.discarded:
            found.add(self.discarded[number])
        lost = [(v.hypothesis, v.outcome) for v in thought.notes_of(Verdict)]
        if thought.kind == "hypothesis":
            lost.append((thought.hypothesis, "supports"))
            replacements = self.replacements(thought.hypothesis)
            found.update(replacements[-1:], (n for n in replacements if n > number))
        for id, said in lost:
            latest, outcome = self.verdict(id)
            if latest and outcome == CONTRARY.get(said):
                found.add(latest)
                found |= {n for n, o in self.verdicts(id) if o == outcome and n > number}
        return found

    def under(self, *numbers):
        """These thoughts and all that they rest on. A thought that is gone has no links."""
        found = set(numbers)
        for number in sorted(self.thoughts, reverse=True):
            if number in numbers or (number in found and not self.is_gone(number)):
                found.update(n for n in self.thoughts[number].cites if n in self.thoughts)
        return {n for n in found if n in numbers or not self.is_gone(n)}

    def _bad_citations(self, thoughts):
        return {
            (citer, cited)
            for citer in thoughts
            for cited in self.thoughts[citer].cites
            if cited in self.thoughts
            and self.enders(cited)
            and not (citer in self.discarded and self.is_gone(cited) > self.is_revised(cited))
        }

    def doubts(self, *numbers):
        """The ended thoughts that these rest on, with no thought to weigh that."""
        chain = self.under(*numbers)
        left = self._bad_citations(chain)
        for number in chain if left else ():
            knows = {number, *self.thoughts[number].cites}
            seen = self._bad_citations(self.under(number))
            left -= {(citer, cited) for citer, cited in seen if knows & self.enders(cited)}
        return {cited for _, cited in left}

    def in_doubt(self):
        return [n for n in self.thoughts if self.is_live(n) and self.doubts(n)]
