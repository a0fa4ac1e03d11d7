"""The review that ends an investigation, and the known faults of the original tool."""

import asyncio
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from expert.cases import AGREES, PATIENCE, PNG, PNG_BASE64, final, step
from helpers import in_threads, refusal, send

from thoughtline.notes import Finding
from thoughtline.testing import FixedClock, ScriptedExpert
from thoughtline.tools import ThinkDeep

UNREVIEWED = "deep_thinking_complete_ready_for_implementation"


def kinds(tool, conversation="c"):
    return [[t.kind for t in session.thoughts] for session in tool.sessions(conversation)]


class TestFaultsOfTheOriginal:
    def test_use_assistant_model_false_is_obeyed(self):
        expert = ScriptedExpert(AGREES)
        reply = send(ThinkDeep(expert=expert), final(use_assistant_model=False))
        assert not expert.requests
        assert reply.data["status"] == UNREVIEWED
        assert "use_assistant_model" in reply.data["no_review"]

    def test_files_context_and_focus_reach_the_expert(self, tmp_path):
        (tmp_path / "pool.py").write_text("SIZE = 1")
        expert = ScriptedExpert(AGREES)
        first = step(1, problem_context="Jobs vanish.", focus_areas=["locking order"])
        second = step(2, relevant_files=["pool.py"], files_checked=["seen.py"])
        send(ThinkDeep(expert=expert, root=tmp_path), first, second, final(3))
        for part in ("Jobs vanish.", "locking order", "SIZE = 1", "seen.py"):
            assert part in expert.requests[0].prompt

    def test_a_new_investigation_inherits_nothing(self):
        expert = ScriptedExpert(AGREES, AGREES)
        old = final(findings="OLD", hypothesis="OLD", issues_found=["OLD"], relevant_files=["OLD"])
        reply = send(ThinkDeep(expert=expert), old, step(1), final(2))
        assert "OLD" not in reply.text + expert.requests[1].prompt

    def test_omitted_fields_are_not_refilled_from_step_one(self):
        expert = ScriptedExpert(AGREES)
        settings = {"model": "m", "temperature": 1, "thinking_mode": "max"}
        first = step(1, **settings, confidence="low", images=["a.png"], use_assistant_model=False)
        reply = send(ThinkDeep(expert=expert, models=["m"]), first, final(2))
        assert (reply.thought.notes, reply.thought.confidence) == ((Finding("Finding 2."),), None)
        assert reply.data["complete_thinking"]["final_confidence"] is None
        assert [getattr(expert.requests[0], name) for name in settings] == [None] * 3

    def test_steps_past_fifty_are_kept(self):
        expert = ScriptedExpert(AGREES)
        reply = send(ThinkDeep(expert=expert), *map(step, range(1, 120)), final(120))
        findings = [f"Finding {number}." for number in range(1, 121)]
        assert reply.data["complete_thinking"]["key_findings"] == findings
        assert all(finding in expert.requests[0].prompt for finding in findings)

    def test_a_prose_review_with_a_json_block_is_kept_whole(self, store):
        answer = ' Before.\n```json\n{"status": "ok"}\n```\n' + "After. " * 8_000
        tool = ThinkDeep(expert=ScriptedExpert(answer), store=store)
        assert send(tool, final()).data["expert_analysis"] == answer
        assert tool.sessions("c")[0].review.text == answer

    def test_an_empty_review_is_no_review(self):
        tool = ThinkDeep(expert=ScriptedExpert(" \n"))
        data = send(tool, final()).data
        assert (data["status"], "expert_analysis" in data) == (UNREVIEWED, False)
        assert "empty" in data["no_review"]
        assert tool.sessions("c")[0].review is None

    def test_an_investigation_never_expires(self, store):
        store.clock = clock = FixedClock()
        tool = ThinkDeep(store=store)
        token = send(tool, step(1)).data["continuation_id"]
        clock.advance(timedelta(days=3650).total_seconds())
        reply = send(tool, final(2, continuation_id=token), conversation="years later")
        assert reply.data["complete_thinking"]["steps_completed"] == 2


def test_even_a_certain_model_is_reviewed_on_all_that_it_said(store):
    expert, heard = ScriptedExpert("No.\nVerdict: disagrees"), []
    tool = ThinkDeep(expert=expert, store=store, models=["m"], on_thought=heard.append)
    first = step(1, hypothesis="A race.", relevant_context=["Pool.take"], images=[PNG_BASE64])
    issues = [{"description": "No lock.", "severity": "critical"}]
    settings = {"model": "m", "temperature": 0, "thinking_mode": "High"}
    last = final(2, hypothesis="A leak.", confidence="certain", issues_found=issues, **settings)
    reply = send(tool, first, last)
    (request,) = expert.requests
    for part in ("Step text 1.", "A race.", "A leak.", "Pool.take", "critical", "(certain)"):
        assert part in request.prompt
    assert (request.model, request.temperature, request.thinking_mode) == ("m", 0, "high")
    assert request.images[0].data == PNG
    assert reply.data["status"] == "calling_expert_analysis"
    assert (reply.data["expert_verdict"], reply.data["expert_model"]) == ("disagrees", "m")
    assert not {"no_review", "notice"} & set(reply.data)
    assert (reply.thought.number, reply.repeated) == (2, False)
    assert tuple(heard) == tool.sessions("c")[0].thoughts


@pytest.mark.parametrize(("models", "says"), [((), "Omit model"), (["a", "b"], "from a, b")])
def test_a_model_off_the_list_gets_the_default_and_a_notice(models, says):
    expert = ScriptedExpert(AGREES)
    reply = send(ThinkDeep(expert=expert, models=models), final(model="costly"))
    assert expert.requests[0].model is None
    assert says in reply.data["notice"]


def test_the_reply_lists_what_the_expert_was_not_shown(tmp_path):
    tool = ThinkDeep(expert=ScriptedExpert(AGREES), root=tmp_path, budget=4_000)
    last = final(2, relevant_files=["../outside.py"])
    assert send(tool, step(1, findings="x" * 9_000), last).data["not_shown_to_expert"] == [
        "step 1: cut short, over the budget",
        "file '../outside.py': outside the root folder",
    ]


def test_with_no_expert_the_reply_says_so():
    data = send(ThinkDeep(), final()).data
    assert (data["status"], data["thinking_complete"]) == (UNREVIEWED, True)
    assert data["no_review"] == "No review took place. No expert is set up."


def test_a_failure_is_told_and_logged_without_its_text(caplog):
    reply = send(ThinkDeep(expert=ScriptedExpert(PermissionError("bad key sk-123"))), final())
    assert not reply.is_error
    assert "resend" in reply.data["next_steps"]
    for text in (reply.data["no_review"], caplog.text):
        assert "PermissionError" in text
    assert "sk-123" not in reply.text + caplog.text


def test_a_time_out_is_no_review():
    tool = ThinkDeep(expert=lambda _: asyncio.sleep(PATIENCE), timeout=0.02)
    assert "0.02 seconds" in send(tool, final()).data["no_review"]
    assert "0.02 seconds" in asyncio.run(tool.acall(final(), conversation="c")).data["no_review"]
    assert kinds(tool) == [["conclusion"]]


def test_a_session_deleted_during_its_review_is_no_review(store):
    tool = ThinkDeep(expert=lambda _: store.delete(store.list()[0].id) or AGREES, store=store)
    assert "no session" in send(tool, final()).data["no_review"]


@pytest.mark.parametrize("call_id", [None, "first", "second"])
@pytest.mark.parametrize("conversation", ["c", "other"])
def test_a_resend_retries_the_review_and_then_returns_it(store, call_id, conversation):
    expert = ScriptedExpert(RuntimeError(), AGREES)
    tool = ThinkDeep(expert=expert, store=store, models=["m"])
    send(tool, step(1))
    failed = tool.call(final(2, temperature=1), conversation="c", call_id="first")
    resend = final(2, model="m", thinking_mode="low", use_assistant_model=True)
    if conversation == "other":
        resend["continuation_id"] = failed.data["continuation_id"]
    second, third = [tool.call(resend, conversation=conversation, call_id=call_id) for _ in "ab"]
    assert second.repeated
    assert second.data["expert_analysis"] == AGREES
    assert third.data == second.data
    assert [request.model for request in expert.requests] == [None, "m"]
    assert kinds(tool, conversation) == kinds(tool) == [["regular", "conclusion", "review"]]


def test_a_declined_review_can_be_asked_for_and_a_stored_one_needs_no_expert(store):
    tool = ThinkDeep(expert=ScriptedExpert(AGREES), store=store)
    assert send(tool, final(use_assistant_model=False), final()).data["expert_analysis"] == AGREES
    data = send(ThinkDeep(store=store), final(use_assistant_model=False)).data
    assert (data["expert_analysis"], "no_review" in data) == (AGREES, False)


def test_a_late_replay_is_reviewed_as_things_stood(store):
    expert = ScriptedExpert("", AGREES)
    tool = ThinkDeep(expert=expert, store=store)
    token = tool.call(final(), conversation="c", call_id="a").data["continuation_id"]
    send(tool, step(2, continuation_id=token))
    tool.call(final(), conversation="c", call_id="a")
    assert "Finding 2." not in expert.requests[1].prompt
    assert tool.sessions("c")[0].review_of(1).text == AGREES


def test_an_objection_can_be_answered_and_reviewed_again(store):
    expert = ScriptedExpert("Check the pool.\nVerdict: needs more", AGREES)
    tool = ThinkDeep(expert=expert, store=store)
    token = send(tool, final()).data["continuation_id"]
    data = send(tool, step(2, continuation_id=token), final(3)).data
    assert (data["expert_verdict"], data["complete_thinking"]["steps_completed"]) == ("agrees", 3)
    assert "Check the pool." in expert.requests[1].prompt


def test_racing_resends_ask_for_one_review(store):
    together, asked = threading.Barrier(6, timeout=PATIENCE), []

    def expert(request):
        asked.append(request)
        time.sleep(0.1)
        return AGREES

    def resend(n):
        together.wait()
        return tool.call(final(), conversation="c", call_id=str(n))

    tool = ThinkDeep(expert=expert, store=store)
    replies = in_threads(resend, 6)
    assert len(asked) == 1
    assert kinds(tool) == [["conclusion", "review"]]
    assert {r.data["expert_analysis"] for r in replies} == {tool.sessions("c")[0].review.text}


def test_the_step_is_stored_first_and_no_lock_is_held_while_waiting(store):
    def expert(request):
        (session,) = tool.sessions("c")
        assert session.finished
        return send(tool, step(1)).data["status"]

    tool = ThinkDeep(expert=expert, store=store, timeout=PATIENCE)
    assert send(tool, final()).data["expert_analysis"] == "pause_for_thinkdeep"


def test_slow_reviews_hold_up_neither_the_loop_nor_other_calls(store):
    asked, release = threading.Semaphore(0), threading.Event()

    def expert(request):
        asked.release()
        return release.wait(PATIENCE) and AGREES

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        tool = ThinkDeep(expert=expert, store=store)
        calls = [tool.acall(final(findings=f"Case {n}."), conversation="c") for n in range(4)]
        waiting = asyncio.gather(*calls)
        for _ in calls:
            assert await asyncio.to_thread(asked.acquire, timeout=PATIENCE)
        await tool.acall(step(1), conversation="c")
        release.set()
        return [reply.data.get("expert_analysis") for reply in await waiting]

    assert asyncio.run(main()) == [AGREES] * 4


def test_an_investigation_is_finished_and_reviewed_in_other_processes_despite_a_crash(tmp_path):
    def in_new_process(call, expert):
        program = (
            "import os, sys\n"
            "from thoughtline.stores import SqliteStore\n"
            "from thoughtline.tools import ThinkDeep\n"
            f"tool = ThinkDeep(expert={expert}, store=SqliteStore(sys.argv[1]))\n"
            "print(tool.call(sys.argv[2], conversation=str(os.getpid())).text)"
        )
        command = [sys.executable, "-c", program, tmp_path / "s.db", json.dumps(call)]
        return json.loads(subprocess.run(command, capture_output=True).stdout or "null")

    token = in_new_process(step(1), None)["continuation_id"]
    last = final(2, continuation_id=token)
    assert in_new_process(last, "lambda request: os._exit(1)") is None
    data = in_new_process(last, "lambda request: request.prompt")
    assert data["complete_thinking"]["steps_completed"] == 2
    assert "Finding 1." in data["expert_analysis"]
    assert in_new_process(last, None) == data


@pytest.mark.parametrize(
    "options", [{"expert": "openai:gpt-5.2"}, {"models": "one"}, {"root": "no such folder"}]
)
def test_bad_settings_are_refused_at_once(options):
    with refusal("invalid_value", *options):
        ThinkDeep(**options)


class TestTheOperatorsSettings:
    @pytest.mark.parametrize(("sent", "used"), [(None, "medium"), ("low", "low")])
    def test_a_call_may_choose_another_thinking_mode(self, sent, used):
        expert = ScriptedExpert(AGREES)
        send(ThinkDeep(expert=expert, thinking_mode="medium"), final(thinking_mode=sent))
        assert expert.requests[0].thinking_mode == used

    def test_a_required_review_happens_at_that_effort_whatever_is_sent(self):
        expert = ScriptedExpert(AGREES)
        tool = ThinkDeep(expert=expert, require_review=True, thinking_mode="max")
        call = final(use_assistant_model=False, thinking_mode="minimal", confidence="certain")
        assert send(tool, call).data["expert_verdict"] == "agrees"
        assert expert.requests[0].thinking_mode == "max"

    @pytest.mark.parametrize(
        ("options", "says"),
        [({"require_review": True}, "expert"), ({"thinking_mode": "x"}, "high")],
    )
    def test_one_that_cannot_be_kept_is_refused_at_once(self, options, says):
        with refusal("invalid_value", says):
            ThinkDeep(**options)


@pytest.mark.parametrize("resend", ["while it runs", "after it", "from a thread"])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_review_outlives_a_cancelled_call_and_a_resend_gets_it(store, resend, is_async):
    asked, began, release, heard = [], threading.Event(), threading.Event(), []

    def expert(request):
        asked.append(request)
        began.set()
        return release.wait(PATIENCE) and AGREES

    async def async_expert(request):
        return await asyncio.to_thread(expert, request)

    async def main():
        reviewed = asyncio.Event()

        async def hear(thought):
            heard.append(thought.kind)
            if thought.kind == "review":
                reviewed.set()

        tool = ThinkDeep(expert=async_expert if is_async else expert, store=store, on_thought=hear)
        first = asyncio.ensure_future(tool.acall(final(), conversation="c", call_id="1"))
        assert await asyncio.to_thread(began.wait, PATIENCE)
        first.cancel()
        asyncio.get_running_loop().call_later(0.05, release.set)
        if resend == "after it":
            await asyncio.wait_for(reviewed.wait(), PATIENCE)
        if resend == "from a thread":
            reply = await asyncio.to_thread(tool.call, final(), conversation="c", call_id="2")
        else:
            reply = await tool.acall(final(), conversation="c", call_id="2")
        await asyncio.wait_for(reviewed.wait(), PATIENCE)
        return reply

    assert asyncio.run(main()).data["expert_analysis"] == AGREES
    assert (len(asked), heard) == (1, ["conclusion", "review"])


class TestTheLastReplyIsBounded:
    @staticmethod
    def wordy(number, text, count):
        items = [f"{number}.{n} {text}" for n in range(count)]
        lists = ("focus_areas", "relevant_context", "issues_found", "relevant_files")
        texts = dict.fromkeys(
            ("findings", "hypothesis", "problem_context"), f"{number} {text * 20}"
        )
        return step(number, **texts, **dict.fromkeys(lists, items), confidence="low")

    @pytest.mark.parametrize("text", ["word " * 60, '"\x01😀' * 60], ids=["plain", "escaped"])
    @pytest.mark.parametrize(("steps", "count"), [(12, 40), (150, 1)])
    @pytest.mark.parametrize("length", [None, 40_000, 90_000])
    def test_to_60_000_characters_with_the_review_first(self, text, steps, count, length):
        review = length and f"{'x' * length}\nVerdict: disagrees"
        tool = ThinkDeep(expert=review and ScriptedExpert(review))
        calls = [self.wordy(number, text, count) for number in range(1, steps)]
        reply = send(tool, *calls, final(steps, unknown=1, model="other"))
        data = reply.data
        assert 50_000 < len(reply.text) <= 60_000
        assert f"thoughtline show {reply.session_id}" in data["cut_short"]
        assert data["complete_thinking"]["steps_completed"] == steps
        if review:
            assert (data["expert_analysis"] == review) == (length < 50_000)
            assert data["expert_verdict"] == "disagrees"
            assert [*data].index("expert_analysis") < [*data].index("complete_thinking")
            assert tool.sessions("c")[0].review.text == review

    def test_what_is_cut_is_never_the_latest_finding_or_the_worst_issue(self):
        calls = [self.wordy(number, "word " * 60, 1) for number in range(1, 150)]
        last = final(150, issues_found=[{"description": "No lock.", "severity": "critical"}])
        summary = send(ThinkDeep(), *calls, last).data["complete_thinking"]
        assert summary["key_findings"][-1] == "Finding 150."
        assert summary["issues_identified"][0]["description"] == "No lock."
