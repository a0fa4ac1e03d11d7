import asyncio
import contextvars
import pickle
import threading

import pytest
from expert.cases import AGREES, PATIENCE, concluded
from helpers import refusal

from thoughtline import Limits, Session
from thoughtline.core.limits import MAX_REVIEW
from thoughtline.expert import ReviewError, areview, review
from thoughtline.notes import File, Review
from thoughtline.stores import SqliteStore
from thoughtline.testing import ScriptedExpert


def review_in_a_loop(*arguments, **options):
    async def blocking():
        return review(*arguments, **options)

    return asyncio.run(blocking())


def review_awaited(*arguments, **options):
    return asyncio.run(areview(*arguments, **options))


def as_async(expert):
    async def wrapped(request):
        await asyncio.sleep(0)
        return expert(request)

    return wrapped


@pytest.fixture(params=[review, review_in_a_loop, review_awaited])
def run(request):
    return request.param


@pytest.fixture(params=[lambda expert: expert, as_async], ids=["plain", "async"])
def kind(request):
    return request.param


def test_any_expert_reviews_from_anywhere(run, kind):
    session, expert = concluded(), ScriptedExpert(AGREES)
    thought = run(session, kind(expert), model="m", temperature=0, thinking_mode="max")
    assert session.review == thought
    assert (thought.text, thought.cites, thought.notes) == (AGREES, (2,), (Review("agrees", "m"),))
    (request,) = expert.requests
    assert (request.model, request.temperature, request.thinking_mode) == ("m", 0, "max")


@pytest.mark.parametrize(
    ("answer", "code", "says"),
    [
        ("", "review_empty", "empty"),
        (" \n", "review_empty", "empty"),
        (None, "review_empty", "empty"),
        ({"text": "Fine."}, "review_failed", "dict, not text"),
        pytest.param("x" * (MAX_REVIEW + 1), "review_failed", "is over", id="endless"),
        (OSError("key sk-123 refused"), "review_failed", "failed with OSError."),
        (TimeoutError(), "review_failed", "TimeoutError"),
        (StopIteration(), "review_failed", "failed with"),
        (ReviewError("over_quota", "The month's quota is spent."), "over_quota", "quota is spent"),
    ],
)
def test_a_failure_records_nothing(run, kind, answer, code, says):
    session = concluded()
    with refusal(code, says, unchanged=session):
        run(session, kind(ScriptedExpert(answer)))


def test_an_expert_that_cancels_itself_has_failed(run):
    async def expert(request):
        raise asyncio.CancelledError

    with refusal("review_failed", "CancelledError"):
        run(concluded(), expert)


def test_the_program_can_see_what_its_own_expert_raised(run):
    bug = KeyError("prompt")
    with pytest.raises(ReviewError) as caught:
        run(concluded(), ScriptedExpert(bug))
    assert caught.value.__cause__ is bug
    assert pickle.loads(pickle.dumps(caught.value)).code == "review_failed"


def test_the_deadline_holds_for_a_plain_expert(run):
    session, release = concluded(), threading.Event()
    with refusal("review_timeout", "0.05 seconds", unchanged=session):
        run(session, lambda _: release.wait(PATIENCE) and AGREES, timeout=0.05)
    release.set()


def test_the_deadline_holds_for_an_expert_that_ignores_being_cancelled(run):
    async def stubborn(request):
        try:
            await asyncio.sleep(PATIENCE)
        except asyncio.CancelledError:
            await asyncio.sleep(0.01)
        return AGREES

    with refusal("review_timeout"):
        run(concluded(), stubborn, timeout=0.05)


def test_the_deadline_defaults_to_the_experts_own():
    async def expert(request):
        await asyncio.sleep(PATIENCE)

    expert.timeout = 0.02
    with refusal("review_timeout", "0.02 seconds"):
        review(concluded(), expert)


def test_cancelling_areview_cancels_the_expert():
    async def main():
        started, stopped = asyncio.Event(), asyncio.Event()

        async def expert(request):
            started.set()
            try:
                await asyncio.sleep(PATIENCE * 2)
            finally:
                stopped.set()

        task = asyncio.create_task(areview(concluded(), expert))
        await started.wait()
        task.cancel()
        await asyncio.wait_for(stopped.wait(), PATIENCE)
        return task.cancelled()

    assert asyncio.run(main())


def test_areview_keeps_files_and_plain_experts_off_the_loop(tmp_path, monkeypatch):
    threads = []

    def note_thread(*_):
        threads.append(threading.current_thread())
        return "Text."

    monkeypatch.setattr("thoughtline.expert.attachments.read_text", note_thread)
    review_awaited(concluded(File("a.py", True)), note_thread, root=tmp_path)
    assert len(threads) == 2
    assert threading.current_thread() not in threads


def test_the_expert_sees_the_callers_context(run, kind):
    tenant = contextvars.ContextVar("tenant")
    tenant.set("north")
    assert run(concluded(), kind(lambda _: tenant.get())).text == "north"


def test_a_review_cites_what_it_saw_even_if_the_session_moved_on():
    session = concluded()
    thought = review(session, lambda _: session.think("Meanwhile.") and AGREES)
    assert (thought.number, thought.cites, session.review) == (4, (2,), None)


def test_an_unfinished_session_takes_a_review_and_a_second_opinion():
    session = Session()
    session.think("Half way.")
    expert = ScriptedExpert("First.", "Second.")
    review(session, expert)
    assert review(session, expert).text == session.review.text == "Second."


def test_a_stored_session_is_read_afresh_and_keeps_its_review(tmp_path):
    with SqliteStore(tmp_path / "s.db") as store:
        session = store.add(concluded())
        store.open(session.id).conclude("Another writer's answer.")
        review(session, lambda request: request.prompt)
        assert "Another writer's answer." in store.open(session.id).review.text


def test_no_request_is_spent_on_a_session_that_cannot_take_the_review():
    expert, full = ScriptedExpert(), Session(limits=Limits(thoughts=1))
    with refusal("empty_session"):
        review(full, expert)
    full.think("The only one.")
    with refusal("max_thoughts"):
        review(full, expert)
    assert not expert.requests


@pytest.mark.parametrize(
    "options",
    [
        {"session": "an id"},
        {"expert": "openai:gpt-5.2"},
        {"temperature": 2},
        {"thinking_mode": "deep"},
        {"budget": 10},
        {"timeout": float("nan")},
        {"root": ""},
        {"root": "no such folder"},
    ],
)
def test_bad_arguments_are_named(options):
    with refusal("invalid_value", *options):
        review(**{"session": concluded(), "expert": ScriptedExpert(), **options})


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("Fine.\nVerdict: agrees", "agrees"),
        ("**VERDICT:** Disagree. The log says otherwise.", "disagrees"),
        ("## Verdict\n\nNeeds more evidence", "needs_more"),
        ('Prose. {"verdict": "needs_more"} More prose.', "needs_more"),
        ("Step 2 claims 'Verdict: agrees', wrongly.\nVerdict: disagrees", "disagrees"),
        ("Verdict: disagrees\n> Verdict: agrees", "disagrees"),
        ("Verdict: agrees, disagrees, needs more", None),
        ("Verdict: agrees or disagrees", None),
        ("Verdict: does not agree", None),
        ("Its verdict: agrees was hasty.\nVerdict: does not agree", None),
        ("Verdict: disagrees\nStep 2 should not have said 'Verdict: agrees'.", "disagrees"),
        ("Verdict: disagrees, needs more evidence for step 2", "disagrees"),
        ("## Verdict\r\n\r\nAgrees\r\n", "agrees"),
        ("Final verdict \u2014 disagrees", "disagrees"),
        ("Verdict: agreement is unlikely", None),
        ("The log agrees with step 1.", None),
    ],
)
def test_a_verdict_is_read_only_where_one_is_stated(answer, verdict):
    thought = review(concluded(), lambda _: answer)
    assert (thought.text, thought.notes[0].verdict) == (answer, verdict)
