"""ModelExpert, through the providers' real clients."""

import asyncio
import re
import subprocess
import sys

import pytest
from expert.cases import PNG_BASE64, concluded, final
from expert.loopback import CHAT, CLAUDE, GEMINI, HANG, KEY, RESPONSES, Server
from helpers import refusal

from thoughtline.expert import ModelExpert, ReviewRequest, review
from thoughtline.notes import Image, Review
from thoughtline.tools import ThinkDeep

MODES = ["minimal", "low", "medium", "high", "max"]

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")
each_client = pytest.mark.parametrize("model", [CHAT, RESPONSES, CLAUDE])


@pytest.mark.parametrize(
    ("model", "path"),
    [(CHAT, "/chat/completions"), (RESPONSES, "/responses"), (CLAUDE, "/v1/messages")],
)
def test_a_plain_review_sends_the_case_and_no_settings(server, model, path):
    thought = review(concluded(), server.expert(model, thinking_mode=None))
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
    expert = server.expert(model)
    for mode in MODES:
        review(concluded(), expert, thinking_mode=mode)
    found = [request["body"] for request in server.requests]
    for key in keys:
        found = [each[key] for each in found]
    assert found == sent


@each_client
def test_an_image_goes_in_the_providers_own_form(server, model):
    review(concluded(Image(PNG_BASE64)), server.expert(model))
    _, image = (server.body.get("messages") or server.body["input"])[0]["content"]
    url = f"data:image/png;base64,{PNG_BASE64}"
    key, expected = {
        CHAT: ("image_url", {"url": url}),
        RESPONSES: ("image_url", url),
        CLAUDE: ("source", {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}),
    }[model]
    assert image[key] == expected


def test_a_temperature_of_zero_is_sent(server):
    review(concluded(), server.expert("openai:local"), temperature=0)
    assert server.body["temperature"] == 0


@pytest.mark.parametrize("model", [CHAT, CLAUDE])
def test_a_temperature_is_kept_from_a_model_that_would_refuse_it(server, model):
    with pytest.warns(UserWarning, match="temperature"):
        review(concluded(), server.expert(model), temperature=0.2, thinking_mode="high")
    assert "temperature" not in server.body


@each_client
def test_a_hang_ends_at_the_deadline(server, model):
    server.will(HANG)
    with refusal("review_timeout", "0.5 seconds"):
        asyncio.run(server.expert(model, timeout=0.5)(ReviewRequest("The case.")))


@each_client
def test_thinkdeep_survives_a_failing_server_and_reviews_on_a_resend(server, model):
    server.will(500, "Sound.")
    tool = ThinkDeep(expert=server.expert(model, retries=0))
    assert "HTTP 500" in tool.call(final(), conversation="c").data["no_review"]
    assert asyncio.run(tool.acall(final(), conversation="c")).data["expert_analysis"] == "Sound."


def test_the_output_limit_is_sent(server):
    review(concluded(), server.expert(max_tokens=5))
    assert server.body["max_completion_tokens"] == 5


def test_thinking_is_high_unless_the_operator_or_the_call_says_otherwise(server):
    ThinkDeep(expert=server.expert()).call(final(), conversation="c")
    tool = ThinkDeep(expert=server.expert(thinking_mode="low"))
    tool.call(final(), conversation="c")
    tool.call(final(thinking_mode="medium"), conversation="d")
    efforts = [request["body"]["reasoning_effort"] for request in server.requests]
    assert efforts == ["high", "low", "medium"]


@pytest.mark.parametrize("model", ["openai:gpt-4o", "openai:local", "google:gemini-2.0-flash"])
def test_a_model_that_does_not_think_is_not_asked_to(server, model):
    review(concluded(), server.expert(model))
    assert not re.search("reasoning_effort|thinking_?config", str(server.body), re.IGNORECASE)


@pytest.mark.parametrize("name", ["other", "qwen3:8b"])
def test_a_choice_of_model_with_no_provider_stays_with_this_one(server, name):
    review(concluded(), server.expert(), model=name)
    assert server.body["model"] == name


@pytest.mark.parametrize("key", [None, "", " "], ids=["unset", "empty", "blank"])
@pytest.mark.parametrize(
    ("model", "variable"),
    [(CHAT, "OPENAI_API_KEY"), (CLAUDE, "ANTHROPIC_API_KEY"), (GEMINI, "GOOGLE_API_KEY")],
)
def test_the_check_names_the_key_that_is_missing(server, monkeypatch, model, variable, key):
    if key is not None:
        monkeypatch.setenv(variable, key)
    with refusal("review_failed", variable):
        ModelExpert(model).check()
    monkeypatch.setenv(variable, KEY)
    ModelExpert(model).check()


def test_the_check_covers_other_models_and_asks_none(server):
    server.expert().check("other")
    with refusal("review_failed", "ANTHROPIC_API_KEY"):
        server.expert().check("other", CLAUDE)
    assert not server.requests


def test_another_provider_gets_neither_the_url_nor_the_key(server, monkeypatch):
    other = Server()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "its-own")
    try:
        review(concluded(), server.expert(), model=CLAUDE)
    finally:
        other.stop()
    assert other.requests[0]["key"].endswith("its-own")
    assert not server.requests


@pytest.mark.parametrize("model", [CHAT, CLAUDE, GEMINI])
def test_the_providers_key_never_goes_to_another_server(server, monkeypatch, model):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"):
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
        (CHAT, {"thinking_mode": "deep"}, "thinking_mode"),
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


def test_a_tool_can_import_what_it_needs_without_the_slow_modules():
    program = (
        "import sys, thoughtline.expert.consultation, thoughtline.expert.request\n"
        "print(sorted({'asyncio', 'logging', 'pydantic_ai'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "[]"
