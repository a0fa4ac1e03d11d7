from helpers import refusal, send

from thoughtline import Brief, Limits
from thoughtline.notes import Assumption, Decision, Evidence, NextAction, Risk
from thoughtline.testing import assert_audit_finds, assert_audit_passes
from thoughtline.tools import Reason


def note(type, text, **more):
    return {"type": type, "text": text, **more}


def texts(tool):
    return [[thought.text for thought in session.thoughts] for session in tool.sessions("c")]


class TestReason:
    def test_only_the_thought_is_required(self):
        tool = Reason()
        reply = send(tool, {"thought": "One."}, {"thought": "Two."})
        assert set(reply.data) == {"session", "thought", "guidance"}
        assert (reply.data["thought"], tool.sessions("c")[0].brief) == (2, Brief("One."))

    def test_handles_keep_parallel_agents_apart(self):
        tool = Reason()
        a, b = (send(tool, {"thought": t, "task": "The same task"}).data["session"] for t in "ab")
        send(
            tool,
            {"thought": "a2", "session": a.upper()},
            {"thought": "b2", "session": b, "task": "the same task."},
        )
        assert send(tool, {"thought": "a2", "session": a.upper()}).repeated
        send(
            tool,
            {"thought": "a3", "session": a, "task": "Reworded", "done": True},
            {"thought": "c", "session": a, "task": "Another"},
            {"thought": "d", "session": "new", "task": "More"},
        )
        assert texts(tool) == [["a", "a2", "a3"], ["b", "b2"], ["c"], ["d"]]

    def test_a_wrong_handle_is_never_guessed_at(self):
        tool = Reason()
        handle = send(tool, {"thought": "Mine."}, conversation="other").data["session"]
        for key in ("session", "continues"):
            assert send(tool, {"thought": "Text.", key: handle}).code == "unknown_session"
        assert texts(tool) == []

    def test_after_finishing_only_a_handle_or_a_revision_reopens(self):
        tool = Reason()
        handle = send(tool, {"thought": "a", "done": True}).data["session"]
        send(
            tool,
            {"thought": "b", "revises": 1, "done": True},
            {"thought": "c"},
            {"thought": "d", "session": handle},
        )
        assert texts(tool) == [["a", "b", "d"], ["c"]]

    def test_the_programs_brief_stands(self):
        tool = Reason()
        session = tool.start(Brief("Task", constraints=["Cheap"]), conversation="c")
        reply = send(tool, {"thought": "One.", "task": "My own words"})
        assert (reply.session_id, session.brief.constraints) == (session.id, ("Cheap",))
        assert "stands without your task" in reply.data["notice"]
        assert "notice" not in send(tool, {"thought": "Two.", "constraints": "Cheap"}).data

    def test_a_hypothesis_restated_by_its_revision_can_still_be_verified(self):
        tool = Reason()
        restated = {"thought": "Two.", "revises": 1, "hypothesis": "H.", "hypothesis_id": "hyp_001"}
        assert (
            send(tool, {"thought": "One.", "hypothesis": "H."}, restated).data["hypothesis_id"]
            == "hyp_002"
        )
        stale = {"thought": "Three.", "hypothesis_id": "hyp_001", "verdict": "supports"}
        assert "propose it again" in send(tool, stale).data["notice"]
        assert "notice" not in send(tool, {**stale, "hypothesis": "H."}).data
        assert [h.status for h in tool.sessions("c")[0].hypotheses.values()] == [
            "revised",
            "verified",
        ]

    def test_a_gap_with_a_questions_words_lists_it(self):
        ask = {"thought": "One.", "notes": [note("question", "Why?")]}
        end = {"thought": "Two.", "notes": [note("gap", "why")], "done": True}
        assert "open_question" not in send(Reason(), ask, end).text

    def test_continuing_links_a_new_session(self):
        tool = Reason(limits=Limits(thoughts=1))
        first = {
            "thought": "One.",
            "task": "Task",
            "constraints": ["Cheap"],
            "hypothesis": "H.",
            "notes": [note("gap", "G?")],
        }
        old = send(tool, first).data["session"]
        assert "continues" in send(tool, {"thought": "Two."}).data["error"]
        again = {
            "thought": "Two.",
            "continues": old,
            "failure_context": "It broke.",
            "constraints": ["Fast"],
        }
        reply = send(tool, again)
        assert reply.data["carried_over"] == {"hypotheses": {"hyp_001": "H."}, "gaps": ["G?"]}
        assert send(tool, again).repeated
        send(
            tool,
            {"thought": "Three.", "continues": old, "session": reply.data["session"], "done": True},
        )
        before, after = tool.sessions("c")
        assert (after.header.parent.id, after.count) == (before.id, 2)
        assert after.brief == Brief(
            "Task", constraints=["Cheap", "Fast"], failure_context="It broke."
        )

    def test_each_kind_of_note_is_typed(self):
        tool = Reason()
        notes = [
            note("assumption", "A."),
            note("risk", "R.", mitigation="M."),
            note("next action", "N."),
            note("context", "C."),
            note("objective", "O."),
            note("decision", "D."),
            note("next_step", "S."),
            note("evidence_for", "log"),
            note("evidence_against", "trace"),
        ]
        thought = send(tool, {"thought": "One.", "hypothesis": "H.", "notes": notes}).thought
        assert set(thought.notes) > {
            Assumption("A."),
            Risk("R.", "M."),
            NextAction("N."),
            Decision("C.", "O.", "D.", "S."),
            Evidence("log", "hyp_001", True),
            Evidence("trace", "hyp_001", False),
        }
        send(
            tool,
            {
                "thought": "Two.",
                "notes": [note("question", "Why?"), note("gap", "a"), note("gap", "b")],
            },
        )
        send(
            tool,
            {"thought": "Three.", "notes": [note("gap_closed", "a")]},
            {"thought": "Four.", "notes": note("question", "How?")},
        )
        assert tool.sessions("c")[0].gaps() == ("b",)
        assert_audit_finds(tool.sessions("c")[0], "open_question")

    def test_loose_evidence_and_citations_are_noticed(self):
        reply = send(
            Reason(), {"thought": "One.", "cites": [4, 0], "notes": [note("evidence_for", "log")]}
        )
        assert "no thought 4 to cite" in reply.data["notice"]
        assert "counts for no hypothesis" in reply.data["notice"]

    def test_an_unreadable_check_or_a_cycle_is_refused(self):
        check = {"aspect": "speed", "passed": False, "reason": "Slow."}
        assert (
            "In checks: aspect"
            in send(Reason(), {"thought": "T.", "checks": [check]}).data["error"]
        )
        assert (
            send(Reason(), {"thought": "T.", "tasks": [{"id": 1, "text": "A.", "after": 1}]}).code
            == "task_cycle"
        )

    def test_gates_refuse_the_ending_and_say_what_is_missing(self):
        tool = Reason(require_gates=True)
        refused = send(
            tool,
            {"thought": "One.", "task": "T", "constraints": ["Cheap"]},
            {"thought": "End.", "done": True},
        )
        assert refused.code == "gates_failed"
        assert "'Cheap'" in refused.data["error"]
        assert "unresolved" in refused.data["error"]
        check = {"aspect": "constraints", "passed": True, "reason": "Free."}
        reply = send(
            tool,
            {"thought": "End.", "done": True, "checks": [check]},
        )
        assert reply.data["audit"]["passed"]
        assert "- Constraints: pass: Free." in reply.data["handoff"]
        assert texts(tool) == [["One.", "End."]]
        assert_audit_passes(tool.sessions("c")[0])

    def test_leaving_out_the_task_does_not_dodge_the_gates(self):
        tool = Reason(require_gates=True)
        assert send(tool, {"thought": "End.", "done": True}).code == "gates_failed"
        with refusal("invalid_value", "task"):
            tool.start(conversation="c")

    def test_at_the_limit_it_may_finish_regardless(self):
        tool = Reason(require_gates=True, limits=Limits(thoughts=2))
        end = {"thought": "End.", "done": True}
        assert send(tool, {"thought": "One."}, end).is_error
        assert send(tool, {"thought": "Two."}, end).data["audit"]["passed"] is False
