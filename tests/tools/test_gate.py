"""The gate of `reason`: no way round it, and no surprise in it."""

import json

import attrs
import pytest
from helpers import refusal, send

from thoughtline import Brief, Limits, RuleError
from thoughtline.planning import AuditCheck, audit, handoff
from thoughtline.tools import Reason, Recall, SequentialThinking, Step, Tool

STRICT = Brief("Move the table", constraints=["No downtime"])
# Over MCP a quote is unchecked, which is enough for a brief with no constraints.
END = {"thought": "It is done.", "quotes": ["moved"], "done": True}
PLAN = {"thought": "Plan.", "task": "Move the table", "constraints": ["No downtime"]}
PASS = {"aspect": "constraints", "passed": True, "reason": "It is an online copy."}
FAIL = {"aspect": "constraints", "passed": False, "reason": "It locks the table."}


@pytest.fixture
def tool(store):
    return Reason(require_gates=True, store=store)


def is_held_to_the_brief(reply):
    return reply.code == "gates_failed" and "No downtime" in reply.data["error"]


def texts(session):
    return [thought.text for thought in session.refresh().thoughts]


class TestTheProgramsBrief:
    @pytest.mark.parametrize(
        "dodge",
        [
            {"task": "Move the table"},
            {"task": "Something easy"},
            {"task": "Something easy", "session": "made-up"},
            {"constraints": ["Anything goes"]},
            {"thoughtNumber": 1},
        ],
    )
    @pytest.mark.parametrize("before", [0, 1])
    def test_no_term_sheds_it(self, tool, dodge, before):
        tool.start(STRICT, conversation="c")
        for _ in range(before):
            send(tool, {"thought": "Look."})
        assert is_held_to_the_brief(send(tool, END | dodge))
        assert len(tool.sessions("c")) == 1

    @pytest.mark.parametrize("key", ["session", "continues"])
    @pytest.mark.parametrize("finished", [False, True])
    @pytest.mark.parametrize("was_started", [False, True])
    @pytest.mark.parametrize("agent", [None, "a"])
    def test_nor_does_a_handle_from_before(self, tool, key, finished, was_started, agent):
        def call(arguments):
            return tool.call(arguments, conversation="c", agent=agent)

        if was_started:
            tool.start("Easy", conversation="c")
        old = call(END | {"thought": "Old.", "task": "Easy", "done": finished}).data["session"]
        started = tool.start(STRICT, conversation="c")
        assert is_held_to_the_brief(call(END | {key: old}))
        reply = call({"thought": "Look.", key: old})
        assert (reply.session_id, reply.data["session"]) == (started.id, started.handle)
        assert "current task" in reply.data["notice"]

    def test_the_models_own_earlier_session_stays_shut_while_it_works(self, tool):
        old = send(tool, {"thought": "Old.", "task": "Easy"}).data["session"]
        tool.start(STRICT, conversation="c")
        assert is_held_to_the_brief(send(tool, {"thought": "Look."}, END | {"session": old}))

    def test_two_that_the_program_started_can_run_side_by_side_by_handle(self, tool):
        a, b = (tool.start(task, conversation="c") for task in "AB")
        for session, text in ((a, "a1"), (a, "a2"), (b, "b1"), (a, "a3"), (b, "b2")):
            assert "notice" not in send(tool, {"thought": text, "session": session.handle}).data
        c = tool.start("C", conversation="c")
        send(tool, {"thought": "c1"}, {"thought": "a4", "session": a.handle})
        assert [*map(texts, (a, b, c))] == [["a1", "a2", "a3", "a4"], ["b1", "b2"], ["c1"]]

    def test_continuing_from_it_keeps_it(self, tool):
        started = tool.start(STRICT, conversation="c")
        send(tool, {"thought": "Look."})
        again = {"continues": started.handle, "task": "Easy"}
        assert is_held_to_the_brief(send(tool, END | again))
        second = send(tool, {"thought": "Afresh."} | again)
        assert tool.store.open(second.session_id).brief == STRICT
        assert is_held_to_the_brief(send(tool, END | {"task": "Easier"}))
        assert is_held_to_the_brief(send(tool, END | {"session": started.handle}))

    def test_it_binds_each_agent_in_a_session_of_its_own(self, tool):
        tool.start(STRICT, conversation="c", metadata={"ticket": 7})
        for agent in "ab":
            tool.call({"thought": agent, "task": "Easy"}, conversation="c", agent=agent)
        for agent in "abc":
            reply = tool.call(END | {"task": "Easy"}, conversation="c", agent=agent)
            assert is_held_to_the_brief(reply)
        used = [session for session in tool.sessions("c") if session.count]
        assert [(texts(s), s.brief, s.metadata["ticket"]) for s in used] == [
            (["a"], STRICT, 7),
            (["b"], STRICT, 7),
        ]

    def test_one_for_an_agent_binds_no_other(self, tool):
        tool.start(STRICT, conversation="c", agent="a")
        assert not tool.call(END, conversation="c", agent="b").is_error
        assert is_held_to_the_brief(tool.call(END, conversation="c", agent="a"))

    def test_one_that_another_agent_took_does_not_break_into_a_chain(self, tool):
        first = tool.call({"thought": "a1", "task": "Mine"}, conversation="c", agent="a")
        tool.start(STRICT, conversation="c")
        tool.call({"thought": "b1"}, conversation="c", agent="b")
        call = {"thought": "a2", "session": first.data["session"]}
        assert tool.call(call, conversation="c", agent="a").session_id == first.session_id

    @pytest.mark.parametrize("at", [0, 1])
    def test_a_fork_is_bound_too(self, tool, at):
        started = tool.start(STRICT, conversation="c")
        send(tool, {"thought": "One."}, {"thought": "Two.", "checks": [PASS]})
        fork = started.refresh().fork(at=at)
        assert is_held_to_the_brief(send(tool, END | {"task": "Easy"}))
        assert send(tool, {"thought": "Other."}).session_id == fork.id

    def test_it_ends_with_its_session_and_an_unused_one_never_comes_back(self, tool):
        tool.start("Unused", conversation="c")
        started = tool.start(STRICT, conversation="c")
        assert send(tool, END | {"checks": [PASS]}).session_id == started.id
        for call in ({"thought": "Third.", "task": "Third"} | END, {"thought": "Fourth."}):
            title = tool.store.open(send(tool, call).session_id).title
            assert title in ("Third", "Fourth.")

    def test_an_unused_one_gives_way_for_a_numbered_tool_too(self, store):
        tool = SequentialThinking(store=store)
        unused, used = (tool.start(task, conversation="c") for task in "AB")
        for text in ("First task.", "Second task."):
            send(tool, {"thought": text, "thoughtNumber": 1, "nextThoughtNeeded": False})
        assert (texts(unused), texts(used)) == ([], ["First task."])


class TestARefusedFirstCall:
    FIRST = END | {"task": "Move the table", "constraints": ["No downtime"]}

    @pytest.mark.parametrize("resent", [{}, {"task": "move the table."}])
    def test_keeps_its_brief(self, tool, resent):
        send(tool, {"thought": "Left unfinished.", "task": "Earlier"})
        assert is_held_to_the_brief(send(tool, self.FIRST))
        assert is_held_to_the_brief(send(tool, END | resent))
        reply = send(tool, END | resent | {"checks": [PASS]})
        assert tool.store.open(reply.session_id).brief == STRICT
        assert len(tool.sessions("c")) == 2

    def test_keeps_it_when_the_resend_has_the_last_tasks_handle(self, tool):
        old = {"session": send(tool, END | {"thought": "Old.", "task": "Earlier"}).data["session"]}
        assert is_held_to_the_brief(send(tool, self.FIRST | old))
        assert is_held_to_the_brief(send(tool, END | old))

    def test_keeps_it_under_a_framework_that_passes_the_history(self, tool):
        history = []
        earlier = END | {"thought": "Old.", "task": "Earlier"}
        for id, call in enumerate([earlier, self.FIRST, END]):
            reply = tool.call(call, conversation="c", call_id=str(id), history=history[::-1])
            history.append((str(id), call))
        assert is_held_to_the_brief(reply)

    def test_keeps_what_it_carried_over(self, tool):
        old = send(tool, self.FIRST | {"unresolved": True}).data["session"]
        assert is_held_to_the_brief(send(tool, END | {"continues": old}))
        assert is_held_to_the_brief(send(tool, END | {"thought": "Again."}))

    def test_does_not_capture_another_task(self, tool):
        send(tool, self.FIRST)
        assert send(tool, END | {"task": "Something else"}).data["audit"]["passed"]


class TestTheModelsOwnBrief:
    def test_repeating_the_task_without_the_handle_does_not_shed_it(self, tool):
        send(tool, PLAN)
        assert is_held_to_the_brief(send(tool, END | {"task": "move the table."}))

    @pytest.mark.parametrize(
        "link", [{"cites": [1]}, {"hypothesis_id": "hyp_001", "verdict": "supports"}]
    )
    def test_a_step_that_repeats_the_task_and_refers_back_stays_in_its_session(self, tool, link):
        first = send(tool, PLAN | {"hypothesis": "H"})
        assert send(tool, PLAN | link).session_id == first.session_id


def test_continuing_carries_failed_checks_risks_and_tasks(tool):
    plan = {
        "thought": "Plan.",
        "task": "Move the table",
        "constraints": ["No downtime"],
        "checks": [FAIL],
        "tasks": [{"id": "t1", "text": "Copy the rows"}],
        "notes": [{"type": "risk", "text": "The disk fills"}],
    }
    old = send(tool, plan).data["session"]
    reply = send(tool, {"thought": "Afresh.", "continues": old})
    carried = reply.data["carried_over"]
    assert carried["failed_checks"] == ["constraints: It locks the table."]
    assert (carried["risks"], carried["tasks"]) == (["The disk fills"], ["t1: Copy the rows"])
    assert "The earlier session failed" in send(tool, END).data["error"]
    final = send(tool, END | {"checks": [PASS]}).data["handoff"]
    assert "The disk fills" in final
    assert "Copy the rows" in final


def test_continues_takes_every_handle_that_recall_shows(tool):
    other = SequentialThinking(store=tool.store)
    other.call({"thought": "Another tool's."}, conversation="c", agent="b")
    tool.call({"thought": "Another agent's."}, conversation="c", agent="a")
    send(tool, {"thought": "Mine."})
    digest = send(Recall(tool.store), {}).data
    handles = [digest["session"], *(line.split(":")[0] for line in digest["other_sessions"])]
    assert len(handles) == 3
    for handle in handles:
        reply = send(tool, {"thought": "Afresh.", "continues": handle})
        parent = tool.store.open(reply.session_id).header.parent
        assert tool.store.open(parent.id).handle == handle


class TestUnresolved:
    @pytest.mark.parametrize("flags", [{"done": True}, {}, {"nextThoughtNeeded": False}])
    def test_it_always_ends_and_never_passes(self, tool, flags):
        tool.start(STRICT, conversation="c")
        gap = {"type": "gap", "text": "How big is it?"}
        reply = send(
            tool,
            {"thought": "Guess.", "hypothesis": "A rename will do"},
            {"thought": "No.", "hypothesis_id": "hyp_001", "verdict": "refutes", "notes": [gap]},
            {"thought": "I can't tell.", "unresolved": True} | flags,
        )
        assert (reply.data["audit"]["passed"], reply.data["audit"]["support"]) == (
            False,
            "unresolved",
        )
        assert "Ruled out: A rename will do" in reply.data["handoff"]
        assert "How big is it?" in reply.data["handoff"]

    def test_a_failing_session_ends_so_at_the_limit(self):
        tool = Reason(require_gates=True, limits=Limits(thoughts=2))
        session = tool.start(STRICT, conversation="c")
        assert "unresolved" in send(tool, {"thought": "One."}, END).data["error"]
        reply = send(tool, {"thought": "Two."}, END)
        assert reply.data["audit"]["support"] == audit(session.refresh()).support == "unresolved"
        assert reply.thought.unresolved

    def test_a_sound_one_still_passes_there(self):
        tool = Reason(require_gates=True, limits=Limits(thoughts=1))
        assert send(tool, {"thought": "One."}, END).data["audit"]["passed"]


class TestTheProgramsOwnChecks:
    @staticmethod
    def needs_a_rollback(session):
        if not any("rollback" in thought.text for thought in session.live()):
            yield [], "Say how to do a rollback."

    CHECK = AuditCheck("no_rollback", "error", needs_a_rollback)

    def test_they_join_the_gate_and_serve_elsewhere(self):
        tool = Reason(require_gates=True, checks=[self.CHECK])
        assert "Say how to do a rollback." in send(tool, END).data["error"]
        assert send(tool, END | {"thought": "With a rollback."}).data["audit"]["passed"]
        assert audit(tool.sessions("c")[0], add=tool.checks).results["no_rollback"] == "clear"

    def test_with_no_gate_they_still_fail_the_audit(self):
        tool = Reason(checks=[self.CHECK])
        assert send(tool, END).data["audit"]["passed"] is False
        assert not handoff(tool.sessions("c")[0], add=tool.checks).audit.passed

    def test_they_run_once_for_an_answer_and_not_before(self):
        runs = []
        check = AuditCheck("count", "error", lambda session: runs.append(session.count) or ())
        send(Reason(require_gates=True, checks=[check]), {"thought": "One."}, END)
        assert runs == [2]

    def test_failing_one_at_the_limit_is_unresolved_on_the_record(self):
        tool = Reason(require_gates=True, checks=[self.CHECK], limits=Limits(thoughts=1))
        send(tool, {"thought": "One."}, END)
        assert audit(tool.sessions("c")[0]).support == "unresolved"

    def test_anything_else_is_refused_at_once(self):
        with refusal("invalid_value", "AuditCheck"):
            Reason(checks=[self.needs_a_rollback])


def test_a_users_tool_can_refuse_a_thought_after_seeing_its_session(store):
    @attrs.frozen
    class Call:
        text: str

    class Diary(Tool[Call]):
        name, description, parameters = "diary", "Notes.", Call

        def step(self, call):
            return Step(call.text)

        def approve(self, session, thought):
            if texts(session).count(thought.text) > 1:
                raise RuleError("said_before", "You said that.", "Say something new.")

    heard = []
    tool = Diary(store=store, on_thought=heard.append)
    reply = send(tool, *({"text": text} for text in "aba"))
    assert (reply.code, reply.data["error"]) == ("said_before", "You said that. Say something new.")
    assert send(tool, {"text": "c"}).thought.number == 3
    assert texts(tool.sessions("c")[0]) == [thought.text for thought in heard] == [*"abc"]


class TestNoSurprises:
    def test_only_a_gated_definition_says_so(self):
        assert "Gated" not in Reason().definition("anthropic")["description"]
        for options in ({"require_gates": True}, {"require_observed": True, "planning": False}):
            assert "Gated" in Reason(**options).definition("anthropic")["description"]

    @pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic", "gemini"])
    @pytest.mark.parametrize(("planning", "most"), [(True, 3600), (False, 1800)])
    @pytest.mark.parametrize("gate", ["require_gates", "require_observed"])
    def test_the_definition_is_cheap(self, provider, planning, most, gate):
        definition = Reason(planning=planning, **{gate: True}).definition(provider)
        assert len(json.dumps(definition)) <= most

    def test_each_reply_says_what_is_left(self, tool):
        tool.start(STRICT, conversation="c")
        guidance = send(tool, {"thought": "Guess.", "hypothesis": "H"}).data["guidance"]
        assert "No downtime" in guidance
        assert "Test hyp_001" in guidance
        tested = {"thought": "So.", "hypothesis_id": "hyp_001", "verdict": "supports"}
        assert "You can finish" in send(tool, tested | {"checks": [PASS]}).data["guidance"]
        assert send(tool, {"thought": "End.", "done": True}).data["audit"]["passed"]

    def test_it_asks_to_consolidate_only_once_there_is_a_second_option(self, tool):
        first = send(tool, {"thought": "One."}, {"thought": "A.", "branch": "a"})
        assert "Consolidate" not in first.data["guidance"]
        assert "Consolidate" in send(tool, {"thought": "B.", "branch": "b"}).data["guidance"]

    def test_a_revision_names_what_it_undercut(self, tool):
        reply = send(
            tool,
            {"thought": "Guess.", "hypothesis": "H"},
            {"thought": "Test.", "hypothesis_id": "hyp_001", "verdict": "supports"},
            {"thought": "So.", "cites": [2]},
            {"thought": "And so.", "cites": [3]},
            {"thought": "That test was wrong.", "revises": 2},
        )
        assert (reply.data["in_doubt"], reply.data["reopened"]) == ([3, 4], ["hyp_001"])

    @pytest.mark.parametrize("filler", ["word ", '"\\\x01', "*_`<"])
    def test_no_reply_or_error_grows_with_what_was_sent(self, filler):
        def sizes(count):
            long = [f"{n} {filler * (count * 3)}" for n in range(count)]
            call = {
                "thought": long[0],
                "constraints": long,
                "checks": [FAIL | {"item": text, "reason": text} for text in long],
                "notes": [
                    {"type": kind, "text": text} for text in long for kind in ("risk", "gap")
                ],
                "tasks": [{"id": str(n), "text": text} for n, text in enumerate(long)],
                "quotes": long[:100],
                "cites": [*range(100, 100 + count)],
            }
            tool = Reason(require_gates=True)
            replies = [tool.call(call, conversation="c", observed=[])]
            for more in ({"done": True}, {"unresolved": True}):
                replies.append(tool.call(call | more, conversation="c", observed=[]))
            old = replies[0].data["session"]
            replies.append(send(tool, {"thought": "Afresh.", "continues": old}))
            assert [reply.code for reply in replies] == [None, "gates_failed", None, None]
            return [len(reply.text) for reply in replies]

        assert max(sizes(200)) <= 60_000


class TestThePlanningProtocolsNames:
    @staticmethod
    def thought(number, **more):
        counters = {"thoughtNumber": number, "totalThoughts": 5, "nextThoughtNeeded": True}
        return {"thought": f"Thought {number}.", **counters, **more}

    def test_they_are_read_but_not_listed(self):
        tool = Reason(strict=True)
        reply = send(
            tool,
            self.thought(1),
            self.thought(2, isRevision=True, revisesThought=1),
            self.thought(3, branchFromThought=2, branchId="b", needsMoreThoughts=True),
            self.thought(4, nextThoughtNeeded=False),
        )
        (session,) = tool.sessions("c")
        assert (session.thought(2).revises, session.thought(3).origin) == (1, 2)
        assert (session.branch_names, session.finished) == (["b"], True)
        assert "handoff" in reply.data
        assert all(key == key.lower() for key in tool.schema()["properties"])

    def test_they_do_not_dodge_the_gate(self, tool):
        assert send(tool, self.thought(1, nextThoughtNeeded=False)).code == "gates_failed"

    def test_a_link_goes_by_the_models_own_numbers(self):
        tool = Reason()
        reply = send(tool, *map(self.thought, (1, 3, 4)), self.thought(5, revisesThought=3))
        assert tool.sessions("c")[0].thought(reply.thought.revises).text == "Thought 3."
        assert reply.data["thought"] == 5

    def test_number_one_starts_another_task(self):
        tool = Reason()
        send(tool, self.thought(1), self.thought(2), self.thought(1, thought="Another task."))
        assert [session.count for session in tool.sessions("c")] == [2, 1]


class TestWithoutPlanning:
    def test_it_offers_only_what_an_investigation_needs(self):
        assert [*Reason(planning=False).schema()["properties"]] == [
            *("thought", "session", "task", "confidence", "cites", "revises", "hypothesis"),
            *("hypothesis_id", "verdict", "notes", "quotes", "done", "unresolved"),
        ]
        assert "constraints" in Reason().schema()["properties"]

    def test_a_term_that_it_could_never_check_does_not_block_it(self):
        tool = Reason(require_gates=True, planning=False)
        reply = send(tool, END | {"task": "T", "constraints": ["No downtime"], "branch": "b"})
        assert reply.data["audit"]["passed"]
        assert "'constraints' was left out" in reply.data["notice"]
        with refusal("invalid_value", "planning"):
            tool.start(STRICT, conversation="c")


def test_a_fork_that_the_program_concludes_does_not_release_the_model(tool):
    started = tool.start(STRICT, conversation="c")
    send(tool, {"thought": "Look."})
    tool.store.open(started.id).fork().conclude("A trial.")
    assert "No downtime" in send(tool, END).data["error"]
