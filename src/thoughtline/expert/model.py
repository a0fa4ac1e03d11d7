"""An expert that is a real model, reached through pydantic-ai."""

import asyncio
import re
from inspect import signature
from typing import Any, Literal, cast

import attrs
from typing_extensions import override

from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, invalid
from thoughtline.expert.prompt import without_images
from thoughtline.expert.request import (
    DEFAULT_TIMEOUT,
    Answer,
    ReviewError,
    ReviewRequest,
    ThinkingMode,
    checked_timeout,
    empty_answer,
    failed,
    timed_out,
)
from thoughtline.extras import needs_extra

with needs_extra("expert"):
    from pydantic_ai import exceptions as errors
    from pydantic_ai.capabilities import TRANSIENT_MODEL_ERRORS
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import BinaryContent, ModelRequest, ModelResponse, UserPromptPart
    from pydantic_ai.models import Model, infer_model
    from pydantic_ai.providers import Provider, infer_provider, infer_provider_class
    from pydantic_ai.settings import ModelSettings, ThinkingEffort

DEFAULT_RETRIES = 2
MAX_RETRIES = 10
_FIRST_PAUSE = 0.5
_MOST_GUESSES = 4  # At which image was refused. Each one uploads all the others again.
_CUT_OFF = "\n\n[The review stops here, at the model's limit on output.]"

_TOO_LONG = ("The prompt is too long for the expert's model", "The budget needs lowering.")
_FILTERED = ("The provider's content filter blocked the review", "Asking again will not help.")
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
_Complaint = Literal["image", "filter", "length", "thinking", "temperature"]
_COMPLAINTS: dict[_Complaint, str] = {
    "length": r"exceed_context_size",  # llama.cpp
    "image": r"image|mime.?type|multi-?modal",
    "filter": r"invalid_prompt|_policy|(?:usage|filtering) policy|content_filter|moderation",
    "thinking": r"thinking|effort|['\"`]reasoning['\"`.]",
    "temperature": r"temperature",
}


class ModelExpert:
    """An expert that asks a hosted or local model. It needs the `expert` extra.

    Args:
        model: The model, as "provider:model".
        base_url: A server to use in place of the provider's own.
        api_key: Defaults to the provider's usual variable, which is never sent to a `base_url`.
        timeout: Seconds for all attempts together.
        retries: Further attempts after a busy or failing server, a lost connection or an empty
            answer.
        max_tokens: The most tokens that the model may spend on thinking and answering.
        thinking_mode: How hard to think when a request does not say. None leaves it to the model.

    Raises:
        InputError: A value is not valid, or the provider is unknown.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
        max_tokens: int | None = None,
        thinking_mode: ThinkingMode | str | None = ThinkingMode.HIGH,
    ) -> None:
        self._provider, _, name = v.short_text("model", model).partition(":")
        if not name.strip():
            raise invalid("model", "like 'provider:model'", model)
        if type(retries) is not int or not 0 <= retries <= MAX_RETRIES:
            raise invalid("retries", f"a whole number from 0 to {MAX_RETRIES}", retries)
        self.model = model
        self.timeout = checked_timeout(timeout)
        self._retries = retries
        self._max_tokens = None if max_tokens is None else v.counter("max_tokens", max_tokens)
        self._thinking_mode = ThinkingMode.checked(thinking_mode)
        self._access = _access(self._provider, base_url=base_url, api_key=api_key)

    def check(self, *models: str) -> None:
        """Make sure that the model's provider is set up and has a key, without asking the model.

        Args:
            models: Other models that requests may choose, which are checked too.

        Raises:
            ReviewError: A key or a provider's package is missing. The message says which.
        """
        for model in (self.model, *models):
            self._connect(v.short_text("model", model))

    async def __call__(self, request: ReviewRequest) -> str:
        """Ask the model.

        Raises:
            ReviewError: There was no review. It names the cause, and quotes no server's message.
        """
        request = attrs.evolve(request, thinking_mode=request.thinking_mode or self._thinking_mode)
        deadline = asyncio.get_running_loop().time() + self.timeout
        try:
            async with asyncio.timeout_at(deadline):
                # A client belongs to one event loop, and is slow enough to make to stall it.
                async with await asyncio.to_thread(self._connect, request.model) as model:
                    return await self._ask(model, request, deadline)
        except ReviewError:
            raise
        except TimeoutError:
            problem = timed_out(self.timeout)
        except Exception as error:  # noqa: BLE001 - its text may hold the key
            problem = _explained(error, request)
        raise problem  # Out here, it has no context for a traceback to print.

    @override
    def __repr__(self) -> str:
        return f"<ModelExpert {self.model!r}>"

    def _connect(self, choice: str | None) -> Model:
        choice = choice or self.model
        provider, colon, name = choice.partition(":")
        if not colon or not _is_provider(provider):  # A model's own name may have one: "qwen3:8b".
            provider, name = self._provider, choice
        # The URL and the key are for one provider, and no other may be sent them.
        access = self._access if provider == self._provider else {}
        if provider == "openai" and "base_url" in access:
            provider = "openai-chat"  # The API that compatible servers have in common.

        def connect(kind: str) -> Provider[Any]:
            return infer_provider_class(kind)(**access) if access else infer_provider(kind)

        try:
            return infer_model(f"{provider}:{name}", connect)
        except (errors.UserError, ImportError) as error:  # Neither quotes a value.
            remedy = str(error)
            # The rest of that message is advice for programs that use pydantic-ai directly.
            if variable := re.search(r"`(\w+)` environment variable", remedy):
                remedy = f"Set the environment variable {variable[1]}."
        except Exception as error:  # noqa: BLE001 - its text may hold the key
            remedy = f"Its client raised {type(error).__name__}. Is its API key set, and not blank?"
        raise ReviewError("review_failed", f"The expert {choice!r} is not set up.", remedy)

    async def _ask(self, model: Model, request: ReviewRequest, deadline: float) -> Answer:
        """Ask, going on without thinking or without an image if the provider rejects those."""
        images = _ImageChoice([len(picture.data) for picture in request.images])
        while True:
            sent = without_images(request, images.left_out)
            try:
                text = await self._send(model, sent, deadline)
                return Answer(text, sent.omitted[len(request.omitted) :])
            except errors.ModelAPIError as error:
                complaint = _complaint(error, sent)
                if complaint == "thinking":
                    request = attrs.evolve(request, thinking_mode=None)
                elif complaint == "image" or (sent.images and _status(error) == 413):
                    images.leave_out_suspect(error)
                elif sent.images and not complaint and _is_unexplained_rejection(error):
                    images.leave_out_all()  # Gemini may say no more than "invalid argument".
                else:
                    raise

    async def _send(self, model: Model, request: ReviewRequest, deadline: float) -> str:
        """Send one request, and again while waiting may help."""
        images = [BinaryContent(each.data, media_type=each.media_type) for each in request.images]
        part = UserPromptPart([request.prompt, *images] if images else request.prompt)
        messages = [ModelRequest([part])]
        settings = self._settings(model, request)
        attempt = 0
        while True:
            try:
                return _text_of(await model_request(model, messages, model_settings=settings))
            except errors.ModelAPIError as error:
                asked = error.retry_after
                pause = _FIRST_PAUSE * 2**attempt if asked is None else asked
                in_time = asyncio.get_running_loop().time() + pause < deadline
                if attempt == self._retries or not in_time or not _may_pass(error, request):
                    raise
            await asyncio.sleep(pause)
            attempt += 1

    def _settings(self, model: Model, request: ReviewRequest) -> ModelSettings:
        settings = ModelSettings()
        if "timeout" not in model.unsupported_settings:
            settings["timeout"] = self.timeout
        if "max_retries" not in model.unsupported_settings:
            settings["max_retries"] = 0  # The client's retries would multiply ours.
        if request.temperature is not None:
            settings["temperature"] = request.temperature
        if request.thinking_mode:
            settings["thinking"] = cast(ThinkingEffort, str(request.thinking_mode))
        if self._max_tokens:
            settings["max_tokens"] = self._max_tokens
        return settings


class _ImageChoice:
    """Which images to leave out, by index, as a provider rejects one request after another."""

    def __init__(self, sizes: list[int]) -> None:
        self._largest_first = sorted(range(len(sizes)), key=lambda index: -sizes[index])
        self._guesses = self._largest_first[:_MOST_GUESSES]
        self._refused: set[int] = set()
        self.left_out: set[int] = set()

    def leave_out_suspect(self, error: errors.ModelAPIError) -> None:
        sent = [index for index in self._largest_first if index not in self.left_out]
        # Such as "messages.0.content.2.image". Part 0 is the prompt.
        part = re.search(r"content[.\[](\d{1,2})\b", _words(error))
        if part and 0 < int(part[1]) <= len(sent):
            self._refuse(sorted(sent)[int(part[1]) - 1])
        elif _status(error) == 413:
            self._refuse(sent[0])
        elif self._guesses:
            self.left_out = self._refused | {self._guesses.pop(0)}
        else:
            self.leave_out_all()

    def leave_out_all(self) -> None:
        self.left_out = set(self._largest_first)

    def _refuse(self, index: int) -> None:
        self._refused.add(index)
        self._guesses = [guess for guess in self._guesses if guess != index]
        self.left_out = set(self._refused)


def _is_provider(name: str) -> bool:
    try:
        infer_provider_class(name)
    except ValueError:
        return False
    except ImportError:
        pass  # It is known, but its package is not installed.
    return True


def _access(provider: str, **given: str | None) -> dict[str, str]:
    """The arguments for the provider's class."""
    if not _is_provider(provider):
        expected = "one that pydantic-ai knows, such as openai, anthropic or google"
        raise invalid("The provider", expected, provider)
    takes = signature(infer_provider_class(provider)).parameters
    access = {}
    for name, value in given.items():
        if value is None:
            continue
        if not isinstance(value, str) or not value.strip():
            raise InputError("invalid_value", f"{name} must be text.", "Give it, or leave it out.")
        if name not in takes:
            remedy = "For an OpenAI-compatible server, name the model as 'openai:model'."
            raise InputError("invalid_value", f"Provider {provider!r} takes no {name}.", remedy)
        access[name] = value.strip()  # A key read from a file ends with a line break.
    if not access.get("base_url", "http://").startswith(("http://", "https://")):
        raise InputError("invalid_value", "base_url must start with http:// or https://.")
    if "base_url" in access and "api_key" in takes:
        # Left unset, the client would send the provider's own key to this other server.
        access.setdefault("api_key", "none")
    return access


def _text_of(response: ModelResponse) -> str:
    """The review in a response. Part of one that the provider broke off is not a review."""
    details = response.provider_details or {}
    reason = details.get("finish_reason") or details.get("block_reason")
    text = response.text if response.text and not response.text.isspace() else ""
    if response.finish_reason == "content_filter":
        if reason == "refusal" or "refusal" in details:
            label = _label(details.get("refusal_category"))
            raise _error("The expert refused to review this", "Asking again will not help.", label)
        raise _error(*_FILTERED, _label(reason))
    if response.finish_reason == "length":
        if text:
            return text + _CUT_OFF
        if reason == "model_context_window_exceeded":
            raise _error(*_TOO_LONG)
        raise _error(
            "The expert spent its limit of output tokens thinking, and wrote no review",
            "It needs a lower thinking_mode or a higher max_tokens.",
        )
    if response.finish_reason == "error" or (response.finish_reason is None and reason):
        raise _error("The provider stopped the answer before its end", "", _label(reason))
    if not text:
        raise errors.ModelEmptyResponseError(response.model_name or "", "The answer was empty.")
    return text


def _status(error: Exception) -> int | None:
    return error.status_code if isinstance(error, errors.ModelHTTPError) else None


def _words(error: errors.ModelAPIError) -> str:
    """What the provider said, less the model's name, which may hold a word such as "thinking"."""
    return str(error.body or error.message).replace(error.model_name, "").lower()


def _class_of(error: Exception) -> type[Exception] | None:
    return next((kind for kind in _CAUSES if isinstance(error, kind)), None)


def _is_unexplained_rejection(error: errors.ModelAPIError) -> bool:
    # The plain ModelAPIError is a failure that the Responses API reports with HTTP 200.
    rejections = (errors.ModelRequestRejectedError, errors.ModelAPIError)
    return _class_of(error) in rejections and not isinstance(error, errors.UnexpectedModelBehavior)


def _complaint(error: errors.ModelAPIError, request: ReviewRequest) -> _Complaint | None:
    """Which part of the request the provider objects to, where the error's class does not say."""
    applies: dict[_Complaint, bool] = {
        "image": bool(request.images),
        "thinking": request.thinking_mode is not None,
        "temperature": request.temperature is not None,
    }
    # llama.cpp rejects an image with HTTP 500.
    if _is_unexplained_rejection(error) or _status(error) == 500:
        words = _words(error)
        for complaint, pattern in _COMPLAINTS.items():
            if applies.get(complaint, True) and re.search(pattern, words):
                return complaint
    return None


def _may_pass(error: errors.ModelAPIError, request: ReviewRequest) -> bool:
    """Whether the same request may succeed after a wait."""
    if isinstance(error, errors.ModelHTTPError) and error.provider_retry_hint is False:
        return False
    transient = isinstance(error, TRANSIENT_MODEL_ERRORS) or _status(error) == 409
    return transient and not _complaint(error, request)


def _explained(error: Exception, request: ReviewRequest) -> ReviewError:
    kind = _class_of(error)
    if kind is None or not isinstance(error, errors.ModelAPIError):
        return failed(error)
    if isinstance(error, errors.ModelEmptyResponseError):
        return empty_answer()
    status, complaint = _status(error), _complaint(error, request)
    cause, remedy = _CAUSES[kind]
    if complaint == "length" or status == 413:
        cause, remedy = _TOO_LONG
    elif complaint == "filter":
        cause, remedy = _FILTERED
    elif complaint == "temperature":
        cause, remedy = "The expert's model does not take this temperature", "Leave it out."
    elif error.retry_after and _may_pass(error, request):
        remedy = f"Try again in {error.retry_after:g} seconds."
    label = _label(error.provider_error_code or error.provider_error_type)
    return _error(cause, remedy, f"HTTP {status}" if status else "", label)


def _label(value: object) -> str:
    """A provider's name for a cause, such as "insufficient_quota". No key or URL has this form."""
    return (
        value
        if isinstance(value, str) and re.fullmatch(r"[a-z_]{1,40}|[A-Z_]{1,40}", value)
        else ""
    )


def _error(cause: str, remedy: str, *facts: str) -> ReviewError:
    known = ", ".join(filter(None, facts))
    return ReviewError("review_failed", f"{cause} ({known})." if known else f"{cause}.", remedy)
