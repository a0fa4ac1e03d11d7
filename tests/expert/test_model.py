"""ModelExpert, through the providers' real clients."""

import asyncio
import subprocess
import sys
import traceback

import pytest
from expert.cases import PNG_BASE64, concluded, final
from expert.loopback import DROP, HANG, Server
from helpers import refusal

from thoughtline.expert import ModelExpert, ReviewError, ReviewRequest, review
from thoughtline.notes import Image, Review
from thoughtline.tools import ThinkDeep

CHAT, RESPONSES, CLAUDE = "openai:gpt-5.2", "openai-responses:gpt-5.2", "anthropic:claude-opus-4-6"
KEY = "sk-test-0123456789"
MODES = ["minimal", "low", "medium", "high", "max"]

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")
each_client = pytest.mark.parametrize("model", [CHAT, RESPONSES, CLAUDE])


@pytest.fixture
def server(monkeypatch):
    for name in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
        monkeypatch.delenv(f"{name}_BASE_URL", raising=False)
    monkeypatch.setattr("thoughtline.expert.model._FIRST_PAUSE", 0)
    server = Server()
    yield server
    server.stop()


def expert_at(server, model=CHAT, **options):
    return ModelExpert(model, base_url=server.url, api_key=KEY, **options)


@pytest.mark.parametrize(
    ("model", "path"),
    [(CHAT, "/chat/completions"), (RESPONSES, "/responses"), (CLAUDE, "/v1/messages")],
)
def test_a_plain_review_sends_the_case_and_no_settings(server, model, path):
    thought = review(concluded(), expert_at(server, model, thinking_mode=None))
    assert thought.notes == (Review("agrees", model),)
    (request,) = server.requests
    assert request["path"] == path
    assert request["key"].endswith(KEY)
    assert server.body["model"] == model.partition(":")[2]
    assert "One message is retried for ever." in str(server.body)
    assert not {"temperature", "reasoning", "reasoning_effort", "thinking"} & set(server.body)


@pytest.mark.parametrize(
    ("model", "keys", "sent"),
    [
        ("openai:gpt-5", ["reasoning_effort"], ["minimal", "low", "medium", "high", "high"]),
        (CHAT, ["reasoning_effort"], ["low", "low", "medium", "high", "xhigh"]),
        (RESPONSES, ["reasoning", "effort"], ["low", "low", "medium", "high", "xhigh"]),
        (CLAUDE, ["output_config", "effort"], ["low", "low", "medium", "high", "max"]),
        (
            "anthropic:claude-haiku-4-5",
            ["thinking", "budget_tokens"],
            [1024, 2048, 10000, 16384, 32768],
        ),
    ],
)
def test_each_thinking_mode_becomes_the_nearest_that_the_model_has(server, model, keys, sent):
    expert = expert_at(server, model)
    for mode in MODES:
        review(concluded(), expert, thinking_mode=mode)
    found = [request["body"] for request in server.requests]
    for key in keys:
        found = [each[key] for each in found]
    assert found == sent


@each_client
def test_an_image_goes_in_the_providers_own_form(server, model):
    review(concluded(Image(PNG_BASE64)), expert_at(server, model))
    _, image = (server.body.get("messages") or server.body["input"])[0]["content"]
    url = f"data:image/png;base64,{PNG_BASE64}"
    key, expected = {
        CHAT: ("image_url", {"url": url}),
        RESPONSES: ("image_url", url),
        CLAUDE: ("source", {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}),
    }[model]
    assert image[key] == expected


def test_gemini_is_reached_and_retried_too(server):
    server.will(500, "Sound.")
    assert review(concluded(), expert_at(server, "google:gemini-2.5-pro")).text == "Sound."
    assert len(server.requests) == 2


def test_a_temperature_of_zero_is_sent(server):
    review(concluded(), expert_at(server, "openai:local"), temperature=0)
    assert server.body["temperature"] == 0


@pytest.mark.parametrize("model", [CHAT, CLAUDE])
def test_a_temperature_is_kept_from_a_model_that_would_refuse_it(server, model):
    with pytest.warns(UserWarning, match="temperature"):
        review(concluded(), expert_at(server, model), temperature=0.2, thinking_mode="high")
    assert "temperature" not in server.body


@each_client
@pytest.mark.parametrize("trouble", [429, 500, DROP, ""], ids=["429", "500", "drop", "empty"])
def test_passing_trouble_is_retried(server, model, trouble):
    server.will(trouble, trouble, "At last.")
    assert review(concluded(), expert_at(server, model)).text == "At last."


@each_client
@pytest.mark.parametrize(
    ("trouble", "says", "attempts"),
    [(429, "HTTP 429", 2), (500, "HTTP 500", 2), ("", "empty", 2), (401, "API key", 1)],
)
def test_lasting_trouble_is_reported_without_the_key(server, model, trouble, says, attempts):
    server.will(trouble)
    session = concluded()
    with pytest.raises(ReviewError, match=says) as caught:
        review(session, expert_at(server, model, retries=1))
    assert len(server.requests) == attempts
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert session.review is None


def test_a_pause_longer_than_the_deadline_is_not_waited_for(server):
    server.will(429)
    server.retry_after = "3600"
    with refusal("review_failed", "HTTP 429"):
        review(concluded(), expert_at(server))
    assert len(server.requests) == 1


@each_client
def test_a_hang_ends_at_the_deadline(server, model):
    server.will(HANG)
    with refusal("review_timeout", "0.5 seconds"):
        asyncio.run(expert_at(server, model, timeout=0.5)(ReviewRequest("The case.")))


@each_client
def test_thinkdeep_survives_a_failing_server_and_reviews_on_a_resend(server, model):
    server.will(500, "Sound.")
    tool = ThinkDeep(expert=expert_at(server, model, retries=0))
    assert "HTTP 500" in tool.call(final(), conversation="c").data["no_review"]
    assert asyncio.run(tool.acall(final(), conversation="c")).data["expert_analysis"] == "Sound."


def test_an_answer_that_hit_the_output_limit_says_so(server):
    server.will("The first flaw is…")
    assert "limit on output" in review(concluded(), expert_at(server, max_tokens=5)).text
    assert server.body["max_completion_tokens"] == 5


def test_a_bare_choice_of_model_stays_with_the_provider(server):
    review(concluded(), expert_at(server), model="other")
    assert server.body["model"] == "other"


def test_another_provider_gets_neither_the_url_nor_the_key(server, monkeypatch):
    other = Server()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "its-own")
    try:
        review(concluded(), expert_at(server), model=CLAUDE)
    finally:
        other.stop()
    assert other.requests[0]["key"].endswith("its-own")
    assert not server.requests


def test_a_missing_key_names_its_variable(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    with refusal("review_failed", "ANTHROPIC_API_KEY"):
        ModelExpert(CLAUDE)._connect(None)


@pytest.mark.parametrize("model", [CHAT, CLAUDE])
def test_the_providers_key_never_goes_to_another_server(server, monkeypatch, model):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    review(concluded(), ModelExpert(model, base_url=server.url))
    assert server.requests[0]["key"].endswith("none")


@pytest.mark.parametrize(
    ("model", "options", "says"),
    [
        ("gpt-5.2", {}, "provider:model"),
        ("nobody:model", {}, "provider"),
        (CHAT, {"timeout": 0}, "timeout"),
        (CHAT, {"retries": -1}, "retries"),
        (CHAT, {"base_url": "localhost:8080"}, "http://"),
        (CHAT, {"api_key": ""}, "api_key"),
        ("azure:gpt-5.2", {"base_url": "http://127.0.0.1"}, "takes no base_url"),
    ],
)
def test_bad_settings_are_refused_at_once(model, options, says):
    with refusal("invalid_value", says):
        ModelExpert(model, **options)


def test_only_model_expert_needs_the_extra():
    program = (
        "import sys; sys.modules['pydantic_ai'] = None\n"
        "from thoughtline.tools import ThinkDeep\n"
        f"print(ThinkDeep(expert=lambda _: 'Fine.').call({final()}, conversation='c').text)\n"
        "from thoughtline.expert import ModelExpert"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert '"expert_analysis":"Fine."' in done.stdout
    assert "thoughtline[expert]" in done.stderr
