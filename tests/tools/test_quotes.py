"""Quotes in a call, looked up in the tool results that came with it."""

import asyncio

import attrs
import pytest
from helpers import refusal, step

from thoughtline.evidence import Observation
from thoughtline.notes import Quote
from thoughtline.planning import audit
from thoughtline.tools import DeepReasoning, Reason, Recall, Step, Tool


def run(output, id, failed=False, command="pytest"):
    return Observation("bash", {"command": command}, output, failed=failed, id=id)


GREEN = run("collected 42 items\n42 passed in 1.2s", "run-1")
RED = run("collected 42 items\n1 failed, 41 passed in 1.3s", "run-2", failed=True)


@attrs.frozen
class NoteCall:
    thought: str
    quotes: tuple[str, ...] = ()
    cites: tuple[int, ...] = ()
    done: bool = False


class Notebook(Tool[NoteCall]):
    name, description, parameters = "notebook", "Notes.", NoteCall
    abilities = ("cite",)

    def step(self, call):
        return Step(call.thought, quotes=call.quotes, cites=call.cites, final=call.done)


def say(tool, observed, number=1, done=False, **more):
    call = {"thought": f"Finding {number}.", **more}
    if isinstance(tool, DeepReasoning):
        call = step(number, nextThoughtNeeded=not done) | call
    elif done:
        call["done"] = True
    return tool.call(call, conversation="c", observed=observed)


def support(tool):
    return audit(tool.sessions("c")[-1]).support


@pytest.mark.parametrize("kind", [Reason, DeepReasoning, Notebook])
class TestEveryTool:
    def test_the_reply_says_how_each_quote_fared(self, kind):
        typed = run("all good", "echo", command="echo all good")
        quotes = ["42 passed", "43 passed in 1.2s", "all good"]
        reply = say(kind(), [GREEN, typed], quotes=quotes)
        near, echoed, found = reply.data["quotes"]
        assert found == "'42 passed' is found in a result of bash"
        assert near.endswith("the nearest line is '42 passed in 1.2s'")
        assert "typed" in echoed
        kept = reply.thought.notes_of(Quote)[0]
        assert (kept.call_id, kept.arguments, kept.context) == (
            "run-1",
            "pytest",
            "42 passed in 1.2s",
        )

    @pytest.mark.parametrize(
        ("observed", "status", "expected"),
        [([GREEN], "found", "observed"), (None, "unchecked", "claimed"), ([], "missing", "none")],
    )
    def test_support_follows_the_look_up(self, kind, store, observed, status, expected):
        tool = kind(store=store)
        reply = say(tool, observed, quotes=["42 passed"], done=True)
        assert (reply.thought.notes_of(Quote)[0].status, support(tool)) == (status, expected)
        assert reply.data.get("audit", reply.data).get("support", expected) == expected

    def test_a_test_that_has_since_failed_supports_nothing(self, kind, store):
        tool = kind(store=store)
        say(tool, [GREEN], quotes=["42 passed"])
        reply = say(tool, [GREEN, RED], 2, cites=[1], done=True)
        assert "a later run failed" in reply.data["quotes"][0]
        assert support(tool) != "observed"

    def test_a_result_that_left_the_context_still_counts(self, kind):
        tool = kind()
        say(tool, [GREEN], quotes=["42 passed"])
        say(tool, [], 2, cites=[1], done=True)
        assert support(tool) == "observed"

    def test_with_no_quotes_the_results_are_never_read(self, kind):
        class Untouchable:
            def __iter__(self):
                raise AssertionError("The results were read.")

        tool = kind()
        say(tool, Untouchable())
        assert not say(tool, Untouchable(), 2, cites=[1], done=True).is_error

    def test_a_generator_serves_both_looks(self, kind):
        tool = kind()
        say(tool, [GREEN], quotes=["42 passed"])
        reply = say(tool, iter([GREEN, RED]), 2, cites=[1], quotes=["1 failed"], done=True)
        assert {q.text: q.status for q in reply.thought.notes_of(Quote)} == {
            "42 passed": "outdated",
            "1 failed": "found",
        }

    def test_its_own_reply_is_no_evidence(self, kind):
        tool = kind()
        own = Observation(tool.name, {}, "42 passed")
        assert "missing" in say(tool, [own], quotes=["42 passed"]).data["quotes"][0]

    def test_the_programs_mistake_is_raised_and_not_told_to_the_model(self, kind):
        tool = kind()
        for observed in ("42 passed", [{"output": "42 passed"}]):
            with refusal("invalid_value", "observed"):
                say(tool, observed, quotes=["42 passed"])
        assert tool.sessions("c") == []

    def test_acall_takes_them_too(self, kind, store):
        call = {"thought": "Green.", "quotes": "42 passed"}
        reply = asyncio.run(kind(store=store).acall(call, conversation="c", observed=[GREEN]))
        assert "found" in reply.data["quotes"][0]

    def test_too_many_are_refused(self, kind):
        assert say(kind(), [GREEN], quotes=[f"q{n}" for n in range(101)]).code == "too_large"


class TestTheGate:
    def test_one_call_is_a_whole_run_and_an_invented_quote_is_refused(self):
        tool = Reason(require_gates=True, planning=False)
        refused = say(tool, [RED], task="Fix it", quotes=["42 passed in 1.3s"], done=True)
        assert "1 failed, 41 passed in 1.3s" in refused.data["error"]
        reply = say(tool, [RED, GREEN], task="Fix it", quotes=["42 passed"], done=True)
        assert reply.data["audit"] == {"passed": True, "support": "observed", "findings": []}

    @pytest.mark.parametrize("ending", [{"cites": [2]}, {"thought": "See thought 2."}, {}])
    def test_the_second_look_follows_every_link(self, ending):
        tool = Reason(require_gates=True)
        say(tool, [], hypothesis="It works")
        say(tool, [GREEN], 2, hypothesis_id="hyp_001", verdict="supports", quotes=["42 passed"])
        assert say(tool, [GREEN, RED], 3, done=True, **ending).code == "gates_failed"
        fixed = [GREEN, RED, attrs.evolve(GREEN, id="run-3")]
        assert say(tool, fixed, 3, done=True, **ending).data["audit"]["support"] == "observed"

    def test_it_reaches_a_quote_on_a_discarded_branch(self):
        tool = Reason(require_gates=True)
        say(tool, [], hypothesis="It works")
        tested = {"hypothesis_id": "hyp_001", "verdict": "supports", "quotes": ["42 passed"]}
        say(tool, [GREEN], 2, branch="b", **tested)
        say(tool, [GREEN], 3, discard_branches=["b"])
        assert say(tool, [GREEN, RED], 4, cites=[2], done=True).code == "gates_failed"

    def test_a_line_that_is_still_there_does_not_hide_a_failed_rerun(self):
        tool = Reason(require_gates=True)
        say(tool, [GREEN], quotes=["collected 42 items"])
        assert say(tool, [GREEN, RED], 2, cites=[1], done=True).code == "gates_failed"

    def test_require_observed_takes_only_a_found_quote_or_unresolved(self):
        tool = Reason(require_observed=True)
        say(tool, [], hypothesis="It works")
        reply = say(tool, [], 2, hypothesis_id="hyp_001", verdict="supports")
        assert "needs a quote" in reply.data["guidance"]
        assert "quotes" in say(tool, [GREEN], 3, cites=[2], done=True).data["error"]
        assert say(tool, [GREEN], 3, quotes=["42 passed"], done=True).data["audit"]["passed"]
        assert say(tool, [], unresolved=True).data["audit"]["support"] == "unresolved"

    def test_require_observed_with_no_results_is_the_programs_error(self):
        with refusal("no_observations", "observed="):
            say(Reason(require_observed=True), None)


@pytest.mark.parametrize("command", ["pytest", "pytest " + "a/long/path.py " * 20], ids=len)
def test_recall_gives_a_quote_back_with_its_call_however_full_the_digest(command):
    tool = Reason()
    gaps = [{"type": "gap", "text": f"{n}: {'Unknown. ' * 200}"} for n in range(10)]
    say(tool, [run("1 failed, 41 passed", "r", command=command)], quotes=["41 passed"], notes=gaps)
    for number in range(2, 49):
        say(tool, [], thought=f"{number} {'Filler. ' * 100}", cites=[number - 1])
    (line,) = Recall(tool.store).call({}, conversation="c").data["quotes"]
    assert line.startswith("bash(pytest")
    assert line.endswith('gave "1 failed, 41 passed"')


@pytest.mark.parametrize("quoted_earlier", [False, True])
def test_a_success_that_no_longer_appears_is_no_support_even_with_no_exit_code(quoted_earlier):
    tool, piped = Reason(require_gates=True), attrs.evolve(RED, failed=False)
    if quoted_earlier:
        say(tool, [GREEN], quotes=["42 passed"])
    evidence = {"cites": [1]} if quoted_earlier else {"quotes": ["42 passed"]}
    reply = say(tool, [GREEN, piped], 2, done=True, **evidence)
    assert "quote the latest run" in reply.data["error"]


def test_a_fixed_failure_still_counts_and_comes_after_the_run_that_passed():
    tool = Reason(require_gates=True)
    say(tool, [RED], quotes=["1 failed"])
    data = say(tool, [RED, GREEN], 2, done=True, cites=[1], quotes=["42 passed"]).data
    assert data["quotes"] == ["'42 passed' is found in a result of bash"]
    assert data["handoff"].index("42 passed") < data["handoff"].index("1 failed")
    say(tool, [RED], quotes=["1 failed"])
    assert say(tool, [RED, GREEN], 2, done=True, cites=[1]).data["audit"]["support"] == "observed"


def test_a_quote_of_punctuation_alone_is_no_support():
    reply = say(Reason(require_gates=True), [run("... E", "run")], done=True, quotes=["."])
    assert reply.code == "gates_failed"


def test_the_gate_names_the_step_to_cite_and_never_the_refused_one():
    tool = Reason(require_observed=True)
    refused = say(tool, [GREEN, RED], done=True, quotes=["42 passed"]).data["error"]
    assert "like thought" not in refused
    assert "hypothesis" not in refused
    say(tool, [GREEN], quotes=["42 passed"], hypothesis="It works.")
    tested = say(tool, [GREEN], 2, hypothesis_id="hyp_001", verdict="supports")
    assert tested.data["guidance"].endswith("like 1.")
    assert "like thought 1." in say(tool, [GREEN], 3, done=True, cites=[2]).data["error"]
    assert not say(tool, [GREEN], 3, done=True, cites=[1, 2]).is_error


def test_the_handoff_counts_an_invented_quote_that_the_answer_does_not_cite():
    tool = Reason(require_gates=True)
    say(tool, [RED], quotes=["42 passed"])
    data = say(tool, [RED], 2, done=True, quotes=["1 failed"]).data
    assert "no tool's result holds: 1." in data["handoff"]
