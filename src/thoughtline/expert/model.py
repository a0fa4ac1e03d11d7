"""An expert that is a real model, reached through pydantic-ai."""

import asyncio
import os
import re
from inspect import signature
from typing import Any, cast

import attrs
from typing_extensions import override

from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, invalid
from thoughtline.expert import provider_replies as replies
from thoughtline.expert.prompt import without_images
from thoughtline.expert.request import (
    DEFAULT_TIMEOUT,
    Answer,
    Picture,
    ReviewError,
    ReviewRequest,
    ThinkingMode,
    checked_timeout,
    failed,
    timed_out,
)
from thoughtline.extras import needs_extra

with needs_extra("expert"):
    from pydantic_ai import exceptions as errors
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import BinaryContent, ModelRequest, UserPromptPart
    from pydantic_ai.models import Model, infer_model
    from pydantic_ai.providers import Provider, infer_provider, infer_provider_class
    from pydantic_ai.settings import ModelSettings, ThinkingEffort

DEFAULT_RETRIES = 2
MAX_RETRIES = 10
_FIRST_PAUSE = 0.5
_MOST_GUESSES = 4  # At which image was refused. Each one uploads all the others again.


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
        ImportError: The provider's package is not installed.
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
            problem = failed(error)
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
            if access:
                return infer_provider_class(kind)(**access)
            return _provider_from_environment(kind)

        try:
            return infer_model(f"{provider}:{name}", connect)
        except (errors.UserError, ImportError) as error:  # Neither quotes a value.
            remedy = str(error)
            # The rest of that message is advice for programs that use pydantic-ai directly.
            if variable := re.search(r"`(\w+)` environment variable", remedy):
                remedy = f"Set the environment variable {variable[1]}."
        except Exception as error:  # noqa: BLE001 - its text may hold the key
            remedy = f"Its client raised {type(error).__name__}. Its settings need checking."
        raise ReviewError("review_failed", f"The expert {choice!r} is not set up.", remedy)

    async def _ask(self, model: Model, request: ReviewRequest, deadline: float) -> Answer:
        """Ask, going on without thinking or without an image if the provider rejects those."""
        images = _ImageChoice(request.images)
        while True:
            sent = without_images(request, images.left_out)
            try:
                text = await self._send(model, sent, deadline)
                return Answer(text, sent.omitted[len(request.omitted) :])
            except errors.ModelAPIError as error:
                complaint = replies.complaint_in(error, sent)
                if complaint == "thinking":
                    request = attrs.evolve(request, thinking_mode=None)
                elif complaint == "image":
                    images.leave_out_suspect(error)
                elif sent.images and not complaint and replies.is_plain_rejection(error):
                    images.leave_out_all()  # Gemini may say no more than "invalid argument".
                else:
                    problem = replies.explained(error, sent)
                    break
        raise problem  # Out here, a traceback does not print the provider's words with it.

    async def _send(self, model: Model, request: ReviewRequest, deadline: float) -> str:
        """Send one request, and again while waiting may help."""
        images = [BinaryContent(each.data, media_type=each.media_type) for each in request.images]
        part = UserPromptPart([request.prompt, *images] if images else request.prompt)
        messages = [ModelRequest([part])]
        settings = self._settings(model, request)
        attempt = 0
        while True:
            try:
                response = await model_request(model, messages, model_settings=settings)
                return replies.review_in(response)
            except errors.ModelAPIError as error:
                asked = error.retry_after
                pause = _FIRST_PAUSE * 2**attempt if asked is None else asked
                in_time = asyncio.get_running_loop().time() + pause < deadline
                if attempt == self._retries or not in_time or not replies.may_pass(error, request):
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

    def __init__(self, images: tuple[Picture, ...]) -> None:
        self._images = images
        self._refused: set[int] = set()
        self._guessed: set[int] = set()
        self.left_out: set[int] = set()

    def leave_out_suspect(self, error: errors.ModelAPIError) -> None:
        """Leave out what the error points to. Failing that, try without each, largest first."""
        sent = {i: image for i, image in enumerate(self._images) if i not in self.left_out}
        if refused := replies.images_blamed(error, sent):
            self._refused |= refused
            self.left_out = set(self._refused)
        elif len(self._guessed) < _MOST_GUESSES and (untried := sent.keys() - self._guessed):
            guess = max(untried, key=lambda index: len(sent[index].data))
            self._guessed.add(guess)
            self.left_out = self._refused | {guess}
        else:
            self.leave_out_all()

    def leave_out_all(self) -> None:
        self.left_out = set(range(len(self._images)))


def _provider_from_environment(kind: str) -> Provider[Any]:
    names = infer_provider_class(kind).credential_env_vars
    keys = {name: os.environ[name] for name in names if name in os.environ}
    # A client's settings file often leaves one blank, and the provider's package may accept that.
    if keys and not "".join(keys.values()).strip():
        raise errors.UserError(f"The environment variable {next(iter(keys))} is blank.")
    return infer_provider(kind)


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
