"""An expert that is a real model, reached through pydantic-ai."""

import asyncio
from contextlib import suppress
from inspect import signature
from itertools import count
from typing import Any

from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, invalid
from thoughtline.expert.request import (
    DEFAULT_TIMEOUT,
    ReviewError,
    ReviewRequest,
    checked_timeout,
    empty_answer,
    failed,
    timed_out,
)
from thoughtline.extras import needs_extra

with needs_extra("expert"):
    from pydantic_ai.direct import model_request
    from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError, UserError
    from pydantic_ai.messages import BinaryContent, ModelRequest, UserPromptPart
    from pydantic_ai.models import Model, infer_model
    from pydantic_ai.providers import Provider, infer_provider, infer_provider_class
    from pydantic_ai.settings import ModelSettings

DEFAULT_RETRIES = 2
MAX_RETRIES = 10
_FIRST_PAUSE = 0.5
_CUT_OFF = "\n\n[The review stops here, at the model's limit on output.]"
_REMEDIES = {
    400: "It may not take this temperature, thinking mode, image or length of prompt.",
    401: "Its API key needs checking.",
    403: "Its API key needs checking.",
    404: "Its model name and base URL need checking.",
}


class ModelExpert:
    """Asks `model`, named as "provider:model".

    The key defaults to the provider's usual variable, which is never sent to a `base_url`.
    `timeout` covers all attempts. A busy or failing server, a lost connection and an empty answer
    are tried `retries` more times.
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
    ) -> None:
        self._provider, _, name = v.short_text("model", model).partition(":")
        if not name:
            raise invalid("model", "like 'provider:model'", model)
        if type(retries) is not int or not 0 <= retries <= MAX_RETRIES:
            raise invalid("retries", f"a whole number from 0 to {MAX_RETRIES}", retries)
        self.model = model
        self.timeout = checked_timeout(timeout)
        self._retries = retries
        self._max_tokens = None if max_tokens is None else v.counter("max_tokens", max_tokens)
        self._access = _access(self._provider, base_url=base_url, api_key=api_key)

    async def __call__(self, request: ReviewRequest) -> str:
        """The model's answer, or a `ReviewError` that quotes nothing from the server."""
        try:
            async with asyncio.timeout(self.timeout):
                # A client belongs to one event loop, and is slow enough to make to stall it.
                async with await asyncio.to_thread(self._connect, request.model) as model:
                    return await self._persist(model, request)
        except ReviewError:
            raise
        except TimeoutError:
            problem = timed_out(self.timeout)
        except Exception as error:  # noqa: BLE001 - its text may hold the key
            problem = _explained(error)
        raise problem  # Out here, it has no context for a traceback to print.

    def __repr__(self) -> str:
        return f"<ModelExpert {self.model!r}>"

    def _connect(self, choice: str | None) -> Model:
        provider, colon, name = (choice or self.model).partition(":")
        if not colon:
            provider, name = self._provider, provider
        # The URL and the key are for one provider, and no other may be sent them.
        access = self._access if provider == self._provider else {}
        if provider == "openai" and "base_url" in access:
            provider = "openai-chat"  # The API that compatible servers have in common.

        def connect(kind: str) -> Provider[Any]:
            made = infer_provider_class(kind)(**access) if access else infer_provider(kind)
            if hasattr(made.client, "max_retries"):
                made.client.max_retries = 0  # Its retries would multiply ours.
            return made

        try:
            return infer_model(f"{provider}:{name}", connect)
        except UserError as error:  # Such as which variable to set. It quotes no values.
            raise ReviewError("review_failed", "The expert is not set up.", error.message) from None

    async def _persist(self, model: Model, request: ReviewRequest) -> str:
        images = [BinaryContent(each.data, media_type=each.media_type) for each in request.images]
        messages = [
            ModelRequest([UserPromptPart([request.prompt, *images] if images else request.prompt)])
        ]
        settings = self._settings(request)
        for attempt in count():
            pause = _FIRST_PAUSE * 2**attempt
            try:
                response = await model_request(model, messages, model_settings=settings)
            except ModelAPIError as error:
                pause = _asked_pause(error, pause)
                if attempt == self._retries or not _is_passing(error) or pause >= self.timeout:
                    raise
            else:
                if response.text and not response.text.isspace():
                    return response.text + (_CUT_OFF if response.finish_reason == "length" else "")
                if attempt == self._retries:
                    break
            await asyncio.sleep(pause)
        raise empty_answer()

    def _settings(self, request: ReviewRequest) -> ModelSettings:
        settings = ModelSettings(timeout=self.timeout)
        if request.temperature is not None:
            settings["temperature"] = request.temperature
        if request.thinking_mode:
            settings["thinking"] = str(request.thinking_mode)  # type: ignore[typeddict-item]
        if self._max_tokens:
            settings["max_tokens"] = self._max_tokens
        return settings


def _access(provider: str, **given: str | None) -> dict[str, str]:
    try:
        with needs_extra("expert"):
            takes = signature(infer_provider_class(provider)).parameters
    except ValueError:
        expected = "one that pydantic-ai knows, such as openai, anthropic or google"
        raise invalid("The provider", expected, provider) from None
    access = {name: value for name, value in given.items() if value is not None}
    for name, value in access.items():
        if not isinstance(value, str) or not value.strip():
            raise InputError("invalid_value", f"{name} must be text.", "Give it, or leave it out.")
        if name not in takes:
            remedy = "For an OpenAI-compatible server, name the model as 'openai:model'."
            raise InputError("invalid_value", f"Provider {provider!r} takes no {name}.", remedy)
    if not access.get("base_url", "http://").startswith(("http://", "https://")):
        raise InputError("invalid_value", "base_url must start with http:// or https://.")
    if "base_url" in access and "api_key" in takes:
        # Left unset, the client would send the provider's own key to this other server.
        access.setdefault("api_key", "none")
    return access


def _is_passing(error: ModelAPIError) -> bool:
    if not isinstance(error, ModelHTTPError):
        return True
    return error.status_code in (408, 409, 429) or error.status_code >= 500


def _asked_pause(error: ModelAPIError, default: float) -> float:
    headers = getattr(error, "headers", None) or {}
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    return default


def _explained(error: Exception) -> ReviewError:
    plain = failed(error)
    status = error.status_code if isinstance(error, ModelHTTPError) else 0
    return ReviewError(plain.code, plain.problem, _REMEDIES.get(status, ""))
