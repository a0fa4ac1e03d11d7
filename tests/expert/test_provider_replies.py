"""Each provider's refusals and errors, through its real client, are reported as what they are."""

import traceback
from base64 import b64decode, b64encode

import pytest
from expert.cases import AGREES, PNG, concluded, final
from expert.loopback import CHAT, CLAUDE, DROP, GEMINI, KEY, RESPONSES, Answer, Raw

from thoughtline.expert import ReviewError, review
from thoughtline.notes import Image
from thoughtline.tools import ThinkDeep

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")
each_client = pytest.mark.parametrize("model", [CHAT, RESPONSES, CLAUDE, GEMINI])
LOCAL = "openai:m"  # Any compatible server.
PART = "The first step holds.\nVerdict: agrees\nBut the second"


# Each message ends with the key, as some providers' do.
def openai(status, code, message="", kind="invalid_request_error", headers=None):
    error = {"message": f"{message} {KEY}", "type": kind, "param": None, "code": code}
    return Raw(status, {"error": error}, headers)


def anthropic(status, kind, message=""):
    return Raw(status, {"type": "error", "error": {"type": kind, "message": f"{message} {KEY}"}})


def google(status, name, message="", **detail):
    error = {"code": status, "status": name, "message": f"{message} {KEY}"}
    return Raw(status, {"error": {**error, "details": [detail] if detail else []}})


def failed_response(code, message):
    head = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": []}
    return Raw(200, {**head, "status": "failed", "error": {"code": code, "message": message}})


def failure(server, model, reply, *notes, **options):
    """The error of a review that meets `reply`, which must store nothing and leak nothing."""
    server.will(reply)
    session = concluded(*notes)
    with pytest.raises(ReviewError) as caught:
        review(session, server.expert(model), **options)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert session.review is None
    return caught.value


@pytest.mark.parametrize(
    ("model", "reply", "says"),
    [
        (CHAT, Answer(refusal="I can't."), "The expert refused"),
        (CHAT, Answer(PART, "content_filter"), "content filter"),
        (CHAT, Answer("", "content_filter"), "content filter"),
        (CHAT, openai(400, "invalid_prompt", "Flagged."), "filter blocked the review (HTTP 400"),
        (CHAT, openai(400, "content_filter"), "content filter"),
        (RESPONSES, Answer(PART, refusal="I can't."), "The expert refused"),
        (RESPONSES, Answer(PART, "content_filter"), "content filter"),
        (RESPONSES, failed_response("invalid_prompt", "Flagged."), "content filter"),
        (CLAUDE, Answer("", "refusal"), "The expert refused"),
        (CLAUDE, Answer(PART, "refusal", refusal="cyber"), "refused to review this (cyber)"),
        (CLAUDE, anthropic(400, "invalid_request_error", "By content filtering policy"), "filter"),
        (GEMINI, Answer(PART, "SAFETY"), "content filter blocked the review (SAFETY)"),
        (GEMINI, Answer(PART, "RECITATION"), "(RECITATION)"),
        (GEMINI, Raw(200, {"promptFeedback": {"blockReason": "BLOCKLIST"}}), "(BLOCKLIST)"),
    ],
)
def test_a_refusal_is_no_review_and_is_asked_for_once(server, model, reply, says):
    error = failure(server, model, reply)
    assert (error.code, len(server.requests)) == ("review_refused", 1)
    assert says in str(error)


OPENAI_ERRORS = [
    (openai(401, "invalid_api_key"), "API key (HTTP 401, invalid_api_key)"),
    (openai(429, "insufficient_quota"), "no credit"),
    (openai(404, "model_not_found"), "model was not found"),
    (openai(400, "model_not_found"), "model was not found"),
    (openai(400, "context_length_exceeded"), "prompt is too long"),
    (openai(400, "unknown_parameter"), "rejected the request (HTTP 400, unknown_parameter)"),
    (openai(500, None, headers={"x-should-retry": "false"}), "server error"),
    (Raw(413, "<html>Too large</html>"), "prompt is too long"),
    (Raw(200, "<html>Sign in</html>", {"content-type": "text/html"}), "not an answer"),
]
DAILY = [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]


@pytest.mark.parametrize(
    ("model", "reply", "says"),
    [
        *((model, *each) for model in (CHAT, RESPONSES) for each in OPENAI_ERRORS),
        (CHAT, Answer("", "length"), "while thinking"),
        (LOCAL, Answer("", "length", thinking=PART), "while thinking"),
        (LOCAL, openai(400, 400, kind="exceed_context_size_error"), "prompt is too long"),
        (RESPONSES, Answer("", "max_output_tokens", thinking=PART), "while thinking"),
        (CLAUDE, anthropic(401, "authentication_error"), "API key"),
        (CLAUDE, anthropic(400, "invalid_request_error", "credit balance is too low"), "no credit"),
        (CLAUDE, anthropic(402, "billing_error"), "no credit"),
        (CLAUDE, anthropic(404, "not_found_error", "model: x"), "model was not found"),
        (CLAUDE, anthropic(400, "invalid_request_error", "prompt is too long"), "too long"),
        (CLAUDE, anthropic(413, "request_too_large"), "prompt is too long"),
        (CLAUDE, Answer("", "max_tokens", thinking=PART), "while thinking"),
        (CLAUDE, Answer("", "model_context_window_exceeded"), "prompt is too long"),
        (GEMINI, google(400, "INVALID_ARGUMENT", reason="API_KEY_INVALID"), "API key"),
        (GEMINI, google(429, "RESOURCE_EXHAUSTED", violations=DAILY), "no credit or quota"),
        (GEMINI, google(400, "FAILED_PRECONDITION", "Enable billing."), "no credit"),
        (GEMINI, google(404, "NOT_FOUND"), "model was not found"),
        (GEMINI, google(400, "INVALID_ARGUMENT", "The input token count (9)"), "too long"),
        (GEMINI, Answer("", "MAX_TOKENS", thinking=PART), "while thinking"),
        (GEMINI, Answer(PART, "OTHER"), "stopped the answer before its end (OTHER)"),
    ],
)
def test_a_lasting_failure_names_its_cause_and_is_asked_for_once(server, model, reply, says):
    error = failure(server, model, reply)
    assert (error.code, len(server.requests)) == ("review_failed", 1)
    assert says in str(error)
    assert "temperature" not in str(error)


@pytest.mark.parametrize(
    ("model", "reply", "says"),
    [
        (CHAT, openai(429, "rate_limit_exceeded"), "rate limit"),
        (CHAT, openai(503, None), "unavailable"),
        (CHAT, openai(408, None), "timed out"),
        (CHAT, openai(409, None), "HTTP 409"),
        (RESPONSES, failed_response("server_error", "Oops."), "server error"),
        (CLAUDE, anthropic(429, "rate_limit_error"), "rate limit"),
        (CLAUDE, anthropic(529, "overloaded_error"), "overloaded"),
        (CLAUDE, anthropic(200, "overloaded_error"), "overloaded"),
        (GEMINI, google(429, "RESOURCE_EXHAUSTED"), "rate limit"),
        (GEMINI, google(503, "UNAVAILABLE", "The model is overloaded."), "is overloaded"),
        *(
            (model, reply, says)
            for model in (CHAT, RESPONSES, CLAUDE, GEMINI)
            for reply, says in [(500, "server error"), (DROP, "connection"), ("", "was empty")]
        ),
    ],
)
def test_passing_trouble_is_retried_and_then_named(server, model, reply, says):
    assert says in str(failure(server, model, reply))
    assert len(server.requests) == 3
    server.will(reply, reply, "At last.")
    assert review(concluded(), server.expert(model)).text == "At last."


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        (CHAT, openai(429, "rate_limit_exceeded", headers={"retry-after-ms": 300})),
        (CLAUDE, anthropic(429, "rate_limit_error")._replace(headers={"retry-after": 1})),
        (GEMINI, google(429, "RESOURCE_EXHAUSTED", retryDelay="0.3s")),
    ],
)
def test_a_retry_waits_as_long_as_the_provider_asks(server, model, reply):
    server.will(reply, AGREES)
    review(concluded(), server.expert(model))
    first, second = server.requests
    assert second["at"] - first["at"] >= 0.3


def test_a_wait_that_would_pass_the_deadline_is_told_instead(server):
    reply = openai(429, "rate_limit_exceeded", headers={"retry-after": 3600})
    assert "Try again in 3600 seconds" in str(failure(server, CHAT, reply))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("model", "stop"),
    [
        (CHAT, "length"),
        (RESPONSES, "max_output_tokens"),
        (CLAUDE, "max_tokens"),
        (GEMINI, "MAX_TOKENS"),
    ],
)
def test_a_review_that_reached_the_output_limit_says_so(server, model, stop):
    server.will(Answer("The first flaw is", stop, thinking="Private."))
    assert review(concluded(), server.expert(model)).text == (
        "The first flaw is\n\n[The review stops here, at the model's limit on output.]"
    )


def test_temperature_is_blamed_only_when_it_is_the_cause(server):
    reply = openai(400, "unsupported_value", "'temperature' does not support 0.2.")
    assert "this temperature" in str(failure(server, LOCAL, reply, temperature=0.2))
    reply = openai(400, "unknown_parameter")
    assert "temperature" not in str(failure(server, LOCAL, reply, temperature=0.2))


def test_a_server_that_rejects_thinking_is_asked_without_it(server):
    reply = openai(400, "unknown_parameter", "Unknown parameter: reasoning_effort")
    server.will(lambda body: reply if "reasoning_effort" in body else AGREES)
    assert review(concluded(), server.expert()).text == AGREES
    assert len(server.requests) == 2


def test_a_models_name_is_not_taken_for_a_complaint(server):
    reply = openai(400, "unsupported", "k2-thinking is not a chat model.")
    failure(server, "openai:k2-thinking", reply)
    assert len(server.requests) == 1


def test_a_refusal_is_not_kept_so_a_resend_can_get_a_review(server):
    server.will(Answer(PART, "refusal"), AGREES)
    tool = ThinkDeep(expert=server.expert(CLAUDE))
    assert "refused" in tool.call(final(), conversation="c").data["no_review"]
    assert tool.call(final(), conversation="c").data["expert_analysis"] == AGREES


def images(*labels, signature=PNG):
    return [Image(b64encode(signature + label.encode()).decode()) for label in labels]


def labels_in(body):
    """The label at the end of each image in a request."""
    (message,) = body.get("messages") or body.get("input") or body["contents"]
    parts = message.get("parts") or message["content"]
    found = []
    for part in [] if isinstance(parts, str) else parts[1:]:
        data = part.get("source") or part.get("inlineData") or part["image_url"]
        text = data if isinstance(data, str) else data.get("url") or data["data"]
        found.append(b64decode(text.rpartition(",")[2], "-_")[len(PNG) :].decode())
    return found


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        (CHAT, openai(400, "image_parse_error", "You uploaded an unsupported image.")),
        (RESPONSES, openai(400, "invalid_value", "The image data is not valid.")),
        (RESPONSES, failed_response("invalid_image", "The image is not valid.")),
        (CLAUDE, anthropic(400, "invalid_request_error", "Could not process image")),
        (GEMINI, google(400, "INVALID_ARGUMENT", "Unable to process input image.")),
        (LOCAL, openai(500, 500, "Failed to load image", "server_error")),
    ],
)
def test_a_review_goes_on_without_the_one_image_that_is_refused(server, model, reply):
    server.will(lambda body: reply if "bad" in labels_in(body) else AGREES)
    thought = review(concluded(*images("a", "bad", "largest")), server.expert(model))
    assert labels_in(server.body) == ["a", "largest"]
    assert "could not be attached after all: number 2." in str(server.body)
    (omission,) = thought.notes[0].omitted
    assert omission.endswith("the provider refused a request with it")
    assert (thought.text, len(server.requests)) == (AGREES, 3)


def test_images_that_the_provider_points_to_are_left_out_without_guessing(server):
    def provider(body):
        for part, label in enumerate(labels_in(body), 1):
            if label.startswith("bad"):
                where = f"messages.0.content.{part}.image.source.base64: image exceeds 10 MB"
                return anthropic(400, "invalid_request_error", where)
        return AGREES

    server.will(provider)
    review(concluded(*images("bad1", "largest", "bad2", "z")), server.expert(CLAUDE))
    assert (labels_in(server.body), len(server.requests)) == (["largest", "z"], 3)


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        (CLAUDE, anthropic(413, "request_too_large")),
        (GEMINI, google(400, "INVALID_ARGUMENT", "Request payload size exceeds the limit.")),
    ],
)
def test_a_request_that_is_too_large_loses_its_largest_images(server, model, reply):
    server.will(lambda body: reply if len("".join(labels_in(body))) > 5 else AGREES)
    review(concluded(*images("a", "largest", "large", "b")), server.expert(model))
    assert labels_in(server.body) == ["a", "b"]


def test_every_image_of_a_refused_type_is_left_out(server):
    reply = google(400, "INVALID_ARGUMENT", "Unsupported MIME type: image/gif")
    server.will(lambda body: reply if "image/gif" in str(body) else AGREES)
    notes = images("a", "b", signature=b"GIF89a") + images("png")
    thought = review(concluded(*notes), server.expert(GEMINI))
    assert (labels_in(server.body), len(server.requests)) == (["png"], 2)
    assert len(thought.notes[0].omitted) == 2


@pytest.mark.parametrize(
    ("message", "requests"), [("Image input is not supported.", 6), ("Invalid argument.", 2)]
)
def test_a_model_that_takes_no_image_costs_few_requests(server, message, requests):
    server.will(lambda body: openai(400, None, message) if labels_in(body) else AGREES)
    thought = review(concluded(*images(*"abcdefghijklmnop")), server.expert(LOCAL))
    assert (len(thought.notes[0].omitted), len(server.requests)) == (16, requests)


@each_client
def test_images_are_not_blamed_for_another_failure(server, model):
    assert "API key" in str(failure(server, model, 401, *images("a", "b")))
    assert len(server.requests) == 1


def test_a_prompt_that_is_too_large_by_itself_is_named(server):
    error = failure(server, CLAUDE, anthropic(413, "request_too_large"), *images("a"))
    assert "prompt is too long" in str(error)


def test_thinkdeep_says_which_image_the_expert_did_not_see(server, tmp_path):
    (tmp_path / "shot.png").write_bytes(PNG + b"bad")
    server.will(openai(400, "image_parse_error"), AGREES)
    tool = ThinkDeep(expert=server.expert(), root=tmp_path)
    reply = tool.call(final(images=["shot.png"]), conversation="c")
    assert reply.data["not_shown_to_expert"] == [
        "image 'shot.png': the provider refused a request with it"
    ]
