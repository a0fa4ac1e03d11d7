import asyncio
import copy
import inspect
import pickle
import random
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter

import attrs
import pytest
from helpers import in_threads, numbers, refusal

from thoughtline import Brief, Kind, LimitError, Limits, Mode, Session, Thought
from thoughtline.confidence import mean
from thoughtline.core.header import Header
from thoughtline.notes import Closure, Finding, Gap, Image, Note, Proposal, Review, Task, Verdict
from thoughtline.testing import FixedClock, SequentialIds, sample_sessions


def chain(count, **limits):
    session = Session(limits=Limits(**limits))
    for number in range(1, count + 1):
        session.think(f"Step {number}.")
    return session


class TestNumbering:
    def test_a_wrong_number_names_the_right_one(self):
        session = chain(2)
        with refusal("wrong_number", "number 3, not 5", unchanged=session):
            session.think("Next.", number=5)
        assert session.think("Next.", number=3).number == 3

    def test_the_estimate_moves_both_ways_but_not_below_the_count(self):
        session = Session()
        totals = [session.think("Step.", total=total).total for total in (5, None, 9, 6, 1, None)]
        assert totals == [5, 5, 9, 6, 5, 6]

    def test_a_low_label_does_not_pull_the_estimate_below_the_count(self):
        session = chain(3)
        assert session.think("Again.", label=2, total=1).total == 2
        assert session.estimate == 4

    @pytest.mark.parametrize(("depth", "estimate"), [("quick", 5), ("standard", 8), ("deep", 12)])
    def test_a_depth_sets_the_first_estimate(self, depth, estimate):
        assert Session(Brief("Task", depth=depth)).think("One.").total == estimate

    def test_the_limit_spares_one_final_thought(self):
        session = chain(50)
        with refusal("max_thoughts", "Max thoughts reached (50). Only a final", unchanged=session):
            session.think("One more.")
        assert session.conclude("The answer.").number == 51
        with refusal("max_thoughts", "(50). To go on", unchanged=session):
            session.conclude("Another answer.")


class TestRevision:
    def test_an_old_version_means_the_latest(self):
        session = chain(2)
        session.revise(1, "Second version.")
        assert session.revise(1, "Third version.").revises == 3
        assert numbers(session.versions(3)) == [1, 3, 4]
        assert numbers(session.versions(2)) == [2]
        assert numbers(session.live()) == [2, 4]
        assert (session.retired_by(1).number, session.retired_by(4)) == (3, None)

    def test_revisions_of_revisions_count_toward_the_limit(self):
        session = chain(1)
        for _ in range(10):
            session.revise(session.count, "Again.")
        with refusal(
            "max_revisions", "Max revisions reached (10) for thought 1", unchanged=session
        ):
            session.revise(4, "Once more.")

    def test_it_follows_its_target_unless_moved_or_closed(self):
        session = chain(1)
        session.branch("a", "On a.")
        session.think("Also on a.", branch="a")
        assert session.revise(2, "Better.").branch == "a"
        assert session.revise(3, "Better.", branch="main").branch == "main"
        session.consolidate("Keep.", keep=["a"])
        assert session.revise(2, "Best.").branch == "main"

    def test_only_revising_the_standing_conclusion_stays_finished(self):
        session = chain(1)
        session.add_review(session.conclude("Answer.").number, "Fine.")
        assert session.revise(2, "Better answer.").final
        assert not session.revise(1, "Better start.").final
        assert not session.revise(2, "No longer standing.").final

    def test_a_citer_is_stale_until_it_is_revised(self):
        session = chain(1)
        session.think("Rests on it.", cites=[1])
        session.branch("a", "Only leaves from it.", origin=1)
        session.revise(1, "Replaced.", cites=[1])
        session.think("Cites history on purpose.", cites=[1])
        assert numbers(session.stale()) == [2]
        session.revise(2, "Caught up.", cites=[4])
        assert session.stale() == ()

    @pytest.mark.parametrize(
        ("target", "code"),
        [
            (0, "unknown_thought"),
            (2, "unknown_thought"),
            (-1, "unknown_thought"),
            (True, "invalid_value"),
            (None, "invalid_value"),
        ],
    )
    def test_the_target_must_exist(self, target, code):
        session = chain(1)
        with refusal(code, unchanged=session):
            session.revise(target, "New.")


class TestBranches:
    def test_the_origin_defaults_to_the_latest(self):
        session = Session()
        assert session.branch("first", "In an empty session.").origin is None
        session.add_review(1, "A review is not a place to branch from.")
        session.branch("second", "From the latest.")
        assert session.branches["second"].origin == 1
        assert session.think("No branch is current.").branch == "main"

    @pytest.mark.parametrize("count", [0, 1])
    def test_a_misspelled_branch_is_not_opened(self, count):
        session = chain(count)
        with refusal("unknown_branch", "'typo'", unchanged=session):
            session.think("Text.", branch="typo")

    def test_closing_frees_a_slot_but_not_the_name(self):
        session = chain(1)
        for name in "abcdefghij":
            session.branch(name, "Try it.")
        with refusal("max_branches", "Max branches reached", unchanged=session):
            session.branch("k", "One more.")
        session.consolidate("Not a.", discard={"a": "Too slow."})
        for name in ("a", "b", "main"):
            with refusal("branch_exists", unchanged=session):
                session.branch(name, "Again.")
        with refusal("closed_branch", unchanged=session):
            session.think("Late.", branch="a")
        session.branch("k", "Now it fits.")
        closed = session.branches["a"]
        assert (closed.status, closed.reason, closed.opened_by, closed.closed_by) == (
            "discarded",
            "Too slow.",
            2,
            12,
        )

    def test_a_discard_undoes_outside_revisions_and_spares_verdicts(self):
        session = Session()
        session.propose("A claim.")
        session.think("Outside.")
        session.branch("a", "Inside.", confidence=0.1)
        session.verify("hyp_001", "Refuted.", verdict="refutes", branch="a")
        session.revise(2, "Outside, revised.", branch="a")
        session.revise(5, "Outside, revised twice.")
        session.revise(3, "Inside, revised.", confidence=0.2)
        session.consolidate("Drop it.", discard={"a": "A dead end."})
        assert numbers(session.live()) == [1, 2, 8]
        assert session.hypotheses["hyp_001"].status == "refuted"
        assert session.confidence() is None

    @pytest.mark.parametrize(
        ("arguments", "code"),
        [
            ({}, "invalid_value"),
            ({"keep": "a"}, "invalid_value"),
            ({"discard": ["a"]}, "invalid_value"),
            ({"discard": {"a": " "}}, "blank_text"),
            ({"keep": ["a", "b"]}, "unknown_branch"),
            ({"keep": ["main"]}, "unknown_branch"),
            ({"keep": ["a"], "discard": {"a": "Both."}}, "invalid_consolidation"),
            ({"keep": ["a"], "branch": "a"}, "invalid_consolidation"),
        ],
    )
    def test_a_bad_consolidation_closes_nothing(self, arguments, code):
        session = chain(1)
        session.branch("a", "Try it.")
        with refusal(code, unchanged=session):
            session.consolidate("Settle.", **arguments)

    def test_a_path_follows_each_branch_back_to_its_origin(self):
        session = chain(3)
        session.branch("a", "Four.", origin=2)
        session.think("Five.", branch="a")
        session.think("Six.", branch="a")
        session.branch("b", "Seven.", origin=5)
        session.add_review(7, "Eight.")
        session.think("Nine.")
        assert numbers(session.path(7)) == [1, 2, 4, 5, 7]
        assert numbers(session.path(9)) == [1, 2, 3, 9]


class TestHypotheses:
    def test_the_life_cycle(self):
        session = Session()
        statuses = []
        for act in (
            lambda: session.propose("Text.", statement="A claim."),
            lambda: session.add_evidence("Seen.", source="log", supports="hyp_001"),
            lambda: session.verify("hyp_001", "Holds.", verdict="supports", confidence=0.1),
            lambda: session.revise(3, "That test was flawed."),
            lambda: session.verify("hyp_001", "Fails.", verdict="refutes", confidence=0.99),
            lambda: session.revise(1, "Withdrawn."),
            lambda: session.revise(5, "It holds.", notes=[Verdict("hyp_001", "supports")]),
        ):
            act()
            statuses.append(session.hypotheses["hyp_001"].status)
        assert statuses == [
            "proposed",
            "testing",
            "verified",
            "testing",
            "refuted",
            "refuted",
            "revised",
        ]
        found = session.hypotheses["hyp_001"]
        assert (found.statement, found.thought, found.evidence, found.verdicts) == (
            "A claim.",
            1,
            (2,),
            (3, 5, 7),
        )

    def test_a_proposal_can_replace_another(self):
        session = Session()
        session.propose("First.")
        assert session.propose("Second.", replaces="hyp_001").hypothesis == "hyp_002"
        old, new = session.hypotheses.values()
        assert (old.status, old.replaced_by, new.statement) == ("revised", "hyp_002", "Second.")

    @pytest.mark.parametrize(
        ("act", "code"),
        [
            (lambda s: s.verify("hyp_002", "Text.", verdict="supports"), "unknown_hypothesis"),
            (lambda s: s.verify("hyp_001", "Text.", verdict="yes"), "invalid_value"),
            (lambda s: s.propose("Text.", replaces="hyp_002"), "unknown_hypothesis"),
            (lambda s: s.propose("Text.", notes=[Proposal()]), "invalid_proposal"),
            (lambda s: s.add_evidence("Text.", contradicts="x"), "unknown_hypothesis"),
            (lambda s: s.add_evidence("Text.", reliability=2), "invalid_value"),
            (
                lambda s: s.add_evidence("T.", supports="hyp_001", contradicts="hyp_001"),
                "invalid_value",
            ),
        ],
    )
    def test_bad_links_are_refused(self, act, code):
        session = Session()
        session.propose("A claim.")
        with refusal(code, unchanged=session):
            act(session)


class TestReviews:
    def test_a_review_is_current_until_the_next_thought(self):
        session = chain(1)
        answer = session.conclude("Answer.")
        review = session.add_review(2, "Agreed.", verdict="agrees")
        assert (review.cites, review.label, review.confidence) == ((2,), None, None)
        assert (session.finished, session.review, session.conclusion) == (True, review, answer)
        session.think("Reopened.")
        assert (session.finished, session.review, session.conclusion) == (False, None, None)
        assert session.review_of(2) == review

    def test_each_final_thought_takes_one_outside_the_limit_however_late(self):
        session = chain(0, thoughts=2)
        session.conclude("First answer.")
        session.think("More.")
        with refusal("max_thoughts", unchanged=session):
            session.add_review(2, "Not of a final thought.")
        session.add_review(1, "Late.")
        session.conclude("Second answer.")
        session.add_review(4, "Fine.")
        with refusal("max_thoughts", unchanged=session):
            session.add_review(4, "A second one.")

    def test_a_long_review_is_kept_whole(self):
        assert len(chain(1).add_review(1, "x" * 2_000_000).text) == 2_000_000

    def test_reviews_stay_apart_from_the_reasoning(self):
        session = chain(1)
        session.add_review(1, "A review.")
        for act in (
            lambda: session.revise(2, "Kinder."),
            lambda: session.add_review(2, "Of a review."),
            lambda: session.think("Forged.", notes=[Review("agrees")]),
        ):
            with refusal("invalid_review", unchanged=session):
                act()


class TestInput:
    @pytest.mark.parametrize(
        ("name", "value"),
        [
            *[("confidence", v) for v in (-0.1, 1.1, float("nan"), True, "0.5", 10**400)],
            *[("total", v) for v in (0, 2.0, True, "3", 10**10)],
            *[("label", v) for v in (0, -1, "1", True, 10**10)],
            *[("cites", v) for v in (1, "1", [True], [[1]], None)],
            *[("notes", v) for v in (Finding("Not in a list."), ["text"], [Note()])],
            *[("kind", v) for v in ("review", "revision", "idea", [])],
            *[
                ("metadata", v)
                for v in ([], {1: 2}, {"a": {1}}, {"a": float("inf")}, {"a": 2**300})
            ],
            ("mode", "lateral"),
            ("final", 1),
            ("number", True),
            ("branch", ["a"]),
        ],
    )
    def test_a_bad_value_is_named(self, name, value):
        session = chain(1)
        with refusal("invalid_value", name.removesuffix("s"), unchanged=session):
            session.think("Text.", **{name: value})

    @pytest.mark.parametrize(
        ("text", "code"),
        [
            ("", "blank_text"),
            (" \n\u2028", "blank_text"),
            (None, "invalid_value"),
            ("x" * 100_001, "too_large"),
        ],
        ids=range(4),
    )
    def test_bad_text(self, text, code):
        with refusal(code):
            Session().think(text)

    def test_values_at_the_limits_are_kept_exactly(self):
        text = " " + "x" * 99_998 + "\n"
        picture = Image("A" * 27_962_028)
        thought = Session().think(text, confidence=1, label=10**9, notes=[picture])
        assert (thought.text, repr(thought.confidence), thought.notes) == (text, "1.0", (picture,))

    def test_sizes_past_the_limits(self):
        loop = []
        loop.append(loop)
        wide = [[[["x"] * 100] * 100] * 100] * 100
        for arguments in (
            {"metadata": {"a": loop}},
            {"metadata": {"a": wide}},
            {"metadata": {"a": "x" * 1_000_000}},
            {"notes": [Finding("x")] * 10_001},
            {"notes": [Finding("x" * 100_000)] * 1_001},
        ):
            with refusal("too_large"):
                Session().think("Text.", **arguments)

    @pytest.mark.parametrize(
        "arguments", [{"thoughts": 0}, {"branches": -1}, {"revisions": True}, {"thoughts": 5.0}]
    )
    def test_bad_limits(self, arguments):
        with refusal("invalid_value", f"Limits.{next(iter(arguments))}"):
            Limits(**arguments)

    @pytest.mark.parametrize(
        "arguments",
        [
            {"task": 5},
            {"limits": 5},
            {"on_thought": 5},
            {"conversation": 5},
            {"ids": lambda: "a\nb"},
            {"clock": lambda: "now"},
        ],
    )
    def test_bad_sessions(self, arguments):
        with refusal("invalid_value"):
            Session(**arguments)

    @pytest.mark.parametrize(
        "field",
        [
            *[{"kind": "note"}, {"number": "one"}, {"number": 0}, {"text": None}, {"branch": 1}],
            *[{"confidence": 7}, {"cites": "1"}, {"final": 1}, {"notes": ["x"]}, {"agent": 5}],
            *[{"origin": 0}, {"revises": True}, {"hypothesis": 1}, {"mode": "x"}, {"time": "now"}],
        ],
        ids=str,
    )
    def test_a_thought_checks_its_own_fields(self, field):
        with refusal("invalid_value"):
            Thought(**{"number": 1, "text": "x", **field})

    @pytest.mark.parametrize(
        "field",
        [
            *[{"id": 5}, {"created": float("nan")}, {"limits": None}, {"brief": "Task"}],
            *[{"tool": "a\nb"}, {"abilities": ["fly"]}, {"parent": "id"}, {"metadata": [1]}],
        ],
        ids=str,
    )
    def test_a_header_checks_its_own_fields(self, field):
        with refusal("invalid_value"):
            Header(**{"id": "a", "created": 0, "limits": Limits(), **field})

    def test_every_kind_and_mode(self):
        session = sample_sessions()[0]
        assert {thought.kind for thought in session.thoughts} == set(Kind)
        assert [Session().think("Text.", mode=str(mode)).mode for mode in Mode] == list(Mode)
        assert (len(Kind), len(Mode)) == (10, 7)


class TestValues:
    def test_they_are_frozen_and_hashable(self):
        session = sample_sessions()[0]
        values = [*session.thoughts, *session.branches.values(), *session.hypotheses.values()]
        values += [note for thought in session.thoughts for note in thought.notes]
        assert len(set(values)) == len(values)
        for value in values:
            with pytest.raises(attrs.exceptions.FrozenInstanceError):
                value.text = "Changed."

    def test_metadata_is_a_frozen_copy(self):
        team = StrEnum("Team", ["web"]).web
        given = {"tags": ["a"], "owner": {"team": team}, "ok": True}
        metadata = Session().think("Text.", metadata=given).metadata
        given["tags"].append("b")
        assert metadata["tags"] == ("a",)
        assert repr(metadata.to_dict()) == "{'tags': ['a'], 'owner': {'team': 'web'}, 'ok': True}"
        with pytest.raises(TypeError):
            metadata["owner"]["team"] = "api"

    def test_reprs_are_short(self):
        session = Session("t" * 999)
        session.propose("p" * 999)
        session.branch("b" * 999, "x" * 999)
        for value in (
            session,
            *session.thoughts,
            *session.branches.values(),
            *session.hypotheses.values(),
        ):
            assert len(repr(value)) < 130

    def test_verbs_spell_out_their_keywords(self):
        for verb in (
            "think",
            "propose",
            "add_evidence",
            "verify",
            "revise",
            "branch",
            "consolidate",
            "conclude",
        ):
            parameters = inspect.signature(getattr(Session, verb)).parameters
            assert {"confidence", "cites", "mode", "total", "number", "notes", "metadata"} <= set(
                parameters
            )

    @pytest.mark.parametrize(
        ("verb", "arguments", "keywords"),
        [
            ("think", [], {}),
            ("propose", [], {}),
            ("add_evidence", [], {}),
            ("verify", ["hyp_001"], {"verdict": "supports"}),
            ("revise", [1], {}),
            ("branch", ["c"], {}),
            ("consolidate", [], {"keep": ["b"]}),
            ("conclude", [], {}),
        ],
    )
    def test_every_verb_records_every_keyword(self, verb, arguments, keywords):
        session = Session(clock=FixedClock(5))
        session.propose("A claim.")
        session.branch("a", "One.")
        session.branch("b", "Two.")
        common = {
            "confidence": 0.4,
            "cites": (2,),
            "mode": "critical",
            "total": 9,
            "metadata": {"k": 1},
        }
        common |= {} if verb == "conclude" else {"final": True}
        common |= {} if verb == "branch" else {"branch": "a"}
        act = getattr(session, verb)
        with refusal("wrong_number"):
            act(*arguments, "Text.", number=3, **keywords)
        thought = act(*arguments, "Text.", number=4, notes=[Gap("Why?")], **common, **keywords)
        assert {name: getattr(thought, name) for name in common} == common
        assert (thought.text, thought.notes[-1], thought.time, thought.final) == (
            "Text.",
            Gap("Why?"),
            5,
            True,
        )

    def test_roles(self):
        roles = [thought.role for thought in sample_sessions()[0].thoughts]
        assert [roles[i] for i in (0, 2, 6, 7, 9)] == [
            "Progression",
            "Branch",
            "Branch",
            "Revision",
            "Consolidation",
        ]

    def test_an_empty_session_is_truthy(self):
        assert Session()

    @pytest.mark.parametrize(
        "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
    )
    def test_a_copy_is_equal_and_independent(self, clone):
        session = sample_sessions()[0]
        session.on_thought = lambda thought: None
        twin = clone(session)
        assert (twin, hash(twin)) == (session, hash(session))
        twin.think("Only here.")
        assert twin != session

    def test_errors_survive_pickling(self):
        error = pickle.loads(pickle.dumps(LimitError("max_thoughts", "Full.", "Stop.")))
        assert (type(error), error.code, str(error)) == (LimitError, "max_thoughts", "Full. Stop.")


class TestPlans:
    def test_a_cycle_is_refused_and_named(self):
        session = Session()
        session.think("Plan.", notes=[Task("a", "A.", ["b"]), Task("b", "B.", ["c"])])
        with refusal("task_cycle", "'c' -> 'b' -> 'a' -> 'c'", unchanged=session):
            session.think("More.", notes=[Task("c", "C.", ["a"])])
        with refusal("task_cycle", "'d' -> 'd'", unchanged=session):
            session.think("More.", notes=[Task("d", "D.", ["d"])])
        with refusal("duplicate_task", unchanged=session):
            session.think("More.", notes=[Task("d", "D."), Task("d", "E.")])

    @pytest.mark.parametrize("seed", range(30))
    def test_a_cycle_is_refused_in_whatever_order_its_tasks_come(self, seed):
        rng = random.Random(seed)
        session, plan = Session(), {}
        for _ in range(25):
            new = {
                id: rng.sample("abcdefgh", rng.randint(0, 2)) for id in rng.sample("abcdefgh", 2)
            }
            notes = [Task(id, "Work.", after) for id, after in new.items()]
            try:
                TopologicalSorter(plan | new).prepare()
            except CycleError:
                with refusal("task_cycle", unchanged=session):
                    session.think("More.", notes=notes)
            else:
                session.think("More.", notes=notes)
                plan |= new

    @pytest.mark.parametrize("at_once", [True, False])
    def test_revised_tasks_make_no_cycle(self, at_once):
        session = Session()
        session.think("Plan.", notes=[Task("a", "A.", ["b"])])
        notes = [Task("b", "B.", ["a"])]
        session.revise(1, "Reversed.", notes=notes * at_once)
        session.think("More.", notes=notes * (not at_once))
        assert session.notes(Task) == notes

    def test_a_withdrawn_task_waits_for_nothing(self):
        session = Session()
        session.think("Plan.", notes=[Task("a", "A.", ["b"]), Task("c", "C.", ["d", "e", "a"])])
        session.think("Dropped.", notes=[Task("z", "Z.", ["b"])])
        session.revise(2, "Freed.", notes=[Task("a", "A.")])
        assert session.think("More.", notes=[Task("b", "B.", ["c"])]).number == 4

    def test_carrying_on_brings_the_brief_and_what_is_open(self):
        old = Session(
            Brief("Task", constraints=["Cheap"]), limits=Limits(thoughts=9), ids=SequentialIds()
        )
        old.propose("Wrong.", notes=[Gap("Load?"), Gap("Budget?")])
        old.propose("Open.")
        old.verify("hyp_001", "No.", verdict="refutes", notes=[Gap("load", closed=True)])
        new = old.carry_on("It crashed.")
        assert (new.header.parent.id, new.count, new.limits) == (old.id, 0, old.limits)
        assert new.brief == Brief("Task", constraints=["Cheap"], failure_context="It crashed.")
        assert new.gaps() == ("Budget?",)
        assert [(h.id, h.statement, h.thought) for h in new.hypotheses.values()] == [
            ("hyp_002", "Open.", None)
        ]
        assert new.propose("Next.").hypothesis == "hyp_003"
        assert new.verify("hyp_002", "Yes.", verdict="supports").hypothesis == "hyp_002"
        assert old.carry_on().brief == old.brief
        assert chain(1).carry_on("Failed.").brief == Brief("Step 1.", failure_context="Failed.")


class TestRestoring:
    @pytest.mark.parametrize(
        ("fields", "code"),
        [
            ({"number": 5}, "wrong_number"),
            ({"total": 2}, "invalid_value"),
            ({"revises": 1}, "old_version"),
            ({"origin": 1}, "branch_exists"),
            ({"branch": "a"}, "unknown_branch"),
            ({"branch": "a", "origin": 3}, "unknown_thought"),
            ({"cites": (3,)}, "unknown_thought"),
            ({"hypothesis": "hyp_001"}, "unknown_hypothesis"),
            ({"notes": (Proposal(),), "hypothesis": "hyp_007"}, "invalid_proposal"),
            ({"notes": (Closure("a", True),)}, "unknown_branch"),
            ({"kind": Kind.REVIEW, "cites": (1,)}, "invalid_review"),
            ({"kind": Kind.REVIEW, "notes": (Review(),)}, "invalid_review"),
            (
                {"kind": Kind.REVIEW, "cites": (1,), "notes": (Review(),), "final": True},
                "invalid_review",
            ),
            ({"time": float("nan")}, "invalid_value"),
        ],
    )
    def test_it_runs_the_same_rules(self, fields, code):
        session = chain(1)
        session.revise(1, "Two.")
        with refusal(code):
            Session.restore(
                session.header,
                [*session.thoughts, Thought(**{"number": 3, "text": "T.", "total": 3, **fields})],
            )


def test_confidence_uses_live_stated_figures_oldest_first():
    session = chain(1)
    assert session.confidence() is None
    session.think("Retracted.", confidence=0.9)
    session.think("Zero counts.", confidence=0)
    session.revise(2, "Stands.", confidence=0.6)
    assert session.confidence(list) == [0, 0.6]
    assert (
        session.confidence(),
        session.confidence(mean),
        session.confidence(min),
    ) == pytest.approx((0.4, 0.3, 0))


def test_a_listener_hears_accepted_thoughts_and_cannot_undo_them(caplog):
    heard = []

    def listener(thought):
        heard.append((thought, session.count))
        raise RuntimeError("broken listener")

    session = Session(on_thought=listener)
    thought = session.think("Kept.")
    with refusal("blank_text"):
        session.think("")
    assert heard == [(thought, 1)]
    assert "broken listener" in caplog.text


def test_an_async_listener_is_run_with_or_without_a_loop(caplog):
    heard = []

    async def listener(thought):
        await asyncio.sleep(0)
        heard.append(thought.number)
        raise RuntimeError("broken listener")

    async def think_in_a_loop():
        session.think("Two.")
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    session = Session(on_thought=listener)
    session.think("One.")
    assert heard == [1]
    asyncio.run(think_in_a_loop())
    assert (heard, session.count) == ([1, 2], 2)
    assert caplog.text.count("An async listener failed") == 2


def test_eight_threads_lose_nothing():
    session = Session(limits=Limits(thoughts=1600))

    def write(worker):
        for index in range(199):
            session.think(f"{worker}-{index}", confidence=0.5)
        session.propose(f"{worker}")
        return session.confidence()

    assert in_threads(write) == [0.5] * 8
    assert numbers(session.thoughts) == list(range(1, 1601))
    assert len({thought.text for thought in session.thoughts}) == 1600
    assert len(session.hypotheses) == 8
