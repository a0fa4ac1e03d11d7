"""What a provider's reply means: a review, or the true cause of there being none.

A provider's messages can quote the API key, so they are read here and never passed on.
"""

import re
from collections.abc import Mapping
from typing import Literal

from thoughtline.expert.request import Picture, ReviewError, ReviewRequest, empty_answer
from thoughtline.extras import needs_extra

with needs_extra("expert"):
    from pydantic_ai import exceptions as errors
    from pydantic_ai.capabilities import TRANSIENT_MODEL_ERRORS
    from pydantic_ai.messages import ModelResponse

_CUT_OFF = "\n\n[The review stops here, at the model's limit on output.]"
_TOO_LONG = ("The prompt is too long for the expert's model", "The budget needs lowering.")
_FILTERED = "The provider's content filter blocked the review"
# The cause and the remedy of each of pydantic-ai's errors. A class comes before its base.
_CAUSES: dict[type[Exception], tuple[str, str]] = {
    errors.ModelAuthenticationError: (
        "The provider refused the expert's API key",
        "The key, and its access to this model, need checking.",
    ),
    errors.ModelQuotaExceededError: (
        "The expert's account has no credit or quota left",
        "Its billing needs checking.",
    ),
    errors.ModelNotFoundError: (
        "The expert's model was not found",
        "Its model name and base URL need checking.",
    ),
    errors.ModelContextWindowExceededError: _TOO_LONG,
    errors.ModelRequestRejectedError: ("The provider rejected the request", ""),
    errors.ModelRateLimitError: ("The expert reached its rate limit", "Try again later."),
    errors.ModelOverloadedError: ("The provider is overloaded", "Try again later."),
    errors.ModelUnavailableError: ("The provider is unavailable", "Try again later."),
    errors.ModelServerError: ("The provider had a server error", "Try again later."),
    errors.ModelTimeoutError: ("The request to the provider timed out", "Try again later."),
    errors.ModelConnectionError: (
        "The connection to the provider failed",
        "The network and the base URL need checking.",
    ),
    errors.ModelHTTPError: ("The provider answered with an error", ""),
    errors.ModelAPIError: ("The provider's reply was not an answer", ""),
}

# pydantic-ai has no class for these rejections, so they are known by the provider's words.
Complaint = Literal["image", "filter", "length", "thinking", "temperature"]
_COMPLAINTS: dict[Complaint, str] = {
    "length": r"exceed_context_size",  # llama.cpp
    "image": r"image|mime.?type|multi-?modal",
    "filter": r"invalid_prompt|_policy|(?:usage|filtering) policy|content_filter|moderation",
    "thinking": r"thinking|effort|['\"`]reasoning['\"`.]",
    "temperature": r"temperature",
}


def review_in(response: ModelResponse) -> str:
    """The text of a response. Part of an answer that the provider broke off is not a review.

    Raises:
        ReviewError: It was refused, filtered or broken off, or thinking used up its tokens.
        ModelEmptyResponseError: It is empty for no stated reason, so it is worth asking again.
    """
    details = response.provider_details or {}
    reason = details.get("finish_reason") or details.get("block_reason")
    text = response.text if response.text and not response.text.isspace() else ""
    if response.finish_reason == "content_filter":
        if reason == "refusal" or "refusal" in details:
            category = _label(details.get("refusal_category"))
            raise _refusal("The expert refused to review this", category)
        raise _refusal(_FILTERED, _label(reason))
    if response.finish_reason == "length":
        if text:
            return text + _CUT_OFF
        if reason == "model_context_window_exceeded":
            raise _failure(*_TOO_LONG)
        raise _failure(
            "The expert reached its limit while thinking, and wrote no review",
            "It needs a lower thinking_mode or a higher max_tokens.",
            _label(reason),
        )
    if response.finish_reason == "error" or (response.finish_reason is None and reason):
        raise _failure("The provider stopped the answer before its end", "", _label(reason))
    if not text:
        raise errors.ModelEmptyResponseError(response.model_name or "", "The answer was empty.")
    return text


def explained(error: errors.ModelAPIError, request: ReviewRequest) -> ReviewError:
    """The error to report, when `request` met `error` and nothing is left to try."""
    if isinstance(error, errors.ModelEmptyResponseError):
        return empty_answer()
    status, complaint = _status(error), complaint_in(error, request)
    label = _label(error.provider_error_code or error.provider_error_type)
    facts = (f"HTTP {status}" if status else "", label)
    if complaint == "filter":
        return _refusal(_FILTERED, *facts)
    cause, remedy = _CAUSES[_class_of(error)]
    if complaint == "length":
        cause, remedy = _TOO_LONG
    elif complaint == "temperature":
        cause, remedy = "The expert's model does not take this temperature", "Leave it out."
    elif error.retry_after and may_pass(error, request):
        remedy = f"Try again in {error.retry_after:g} seconds."
    return _failure(cause, remedy, *facts)


def complaint_in(error: errors.ModelAPIError, request: ReviewRequest) -> Complaint | None:
    """Which part of the request the provider objects to, where the error's class does not say."""
    if _is_too_large(error):
        return "image" if request.images else "length"
    sent: dict[Complaint, bool] = {
        "image": bool(request.images),
        "thinking": request.thinking_mode is not None,
        "temperature": request.temperature is not None,
    }
    if is_plain_rejection(error) or _status(error) == 500:  # llama.cpp's status for an image.
        words = _words(error)
        for complaint, pattern in _COMPLAINTS.items():
            if sent.get(complaint, True) and re.search(pattern, words):
                return complaint
    return None


def may_pass(error: errors.ModelAPIError, request: ReviewRequest) -> bool:
    """Whether the same request may succeed after a wait."""
    if isinstance(error, errors.ModelHTTPError) and error.provider_retry_hint is False:
        return False
    transient = isinstance(error, TRANSIENT_MODEL_ERRORS) or _status(error) == 409
    return transient and not complaint_in(error, request)


def is_plain_rejection(error: errors.ModelAPIError) -> bool:
    """Whether the request was turned down, for a reason that has no class of its own."""
    # The bare ModelAPIError is a failure that the Responses API reports with HTTP 200.
    rejections = (errors.ModelRequestRejectedError, errors.ModelAPIError)
    return _class_of(error) in rejections and not isinstance(error, errors.UnexpectedModelBehavior)


def images_blamed(error: errors.ModelAPIError, sent: Mapping[int, Picture]) -> set[int]:
    """The keys of the images that an error points to. `sent` is in the request's order."""
    words = _words(error)
    # Anthropic gives a place, such as "messages.0.content.2.image". Part 0 is the prompt.
    part = re.search(r"content[.\[]([1-9]\d?)\b", words)
    if part and int(part[1]) <= len(sent):
        return {list(sent)[int(part[1]) - 1]}
    if _is_too_large(error):
        return {max(sent, key=lambda key: len(sent[key].data))}
    return {key for key in sent if f"unsupported mime type: {sent[key].media_type}" in words}


def _is_too_large(error: errors.ModelAPIError) -> bool:
    return _status(error) == 413 or "payload size exceeds" in _words(error)  # Gemini sends 400.


def _class_of(error: errors.ModelAPIError) -> type[Exception]:
    return next(kind for kind in _CAUSES if isinstance(error, kind))


def _status(error: Exception) -> int | None:
    return error.status_code if isinstance(error, errors.ModelHTTPError) else None


def _words(error: errors.ModelAPIError) -> str:
    """What the provider said, less the model's name, which may hold a word such as "thinking"."""
    name = rf"\b{re.escape(error.model_name)}\b"
    return re.sub(name, "", str(error.body or error.message)).lower()


def _label(value: object) -> str:
    """A provider's name for a cause, such as "insufficient_quota". No key or URL has this form."""
    if isinstance(value, str) and re.fullmatch(r"[a-z_]{1,40}|[A-Z_]{1,40}", value):
        return value
    return ""


def _failure(cause: str, remedy: str, *facts: str) -> ReviewError:
    return ReviewError("review_failed", _sentence(cause, facts), remedy)


def _refusal(cause: str, *facts: str) -> ReviewError:
    remedy = "Asking the same model again is unlikely to help."
    return ReviewError("review_refused", _sentence(cause, facts), remedy)


def _sentence(cause: str, facts: tuple[str, ...]) -> str:
    known = ", ".join(filter(None, facts))
    return f"{cause} ({known})." if known else f"{cause}."
