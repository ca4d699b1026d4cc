"""Ask a language model: an OpenAI-compatible endpoint or a Python function. Scrubbed, counted and capped."""

import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, Self
from urllib.parse import urlsplit

from llmwiki import limits
from llmwiki.config.keys import variable
from llmwiki.config.settings import Settings
from llmwiki.errors import CapError, InputError, LlmError
from llmwiki.text.inert import readable
from llmwiki.text.scrub import Scrubber
from llmwiki.text.sentences import shortened
from llmwiki.text.tokens import exact_counter

Message = dict[str, str]  # A `role` and its `content`.
Chat = Callable[[list[Message]], str]
_Send = Callable[[list[Message]], tuple[object, int | None]]  # The reply, and its cost in tokens if that is known.

_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_JSON_START = re.compile(r'\{\s*"|\[\s*\{|^\s*\[\s*\]', re.MULTILINE)
_AGAIN = "That was not complete JSON. Answer again, more briefly, with the JSON alone."
_FIXES = {
    **dict.fromkeys([401, 403], "Check llm.api_key"),
    **dict.fromkeys([400, 404], "Check llm.endpoint, which often ends in /v1, and llm.model"),
}


class LanguageModel:
    """One run's use of a model. `calls` and `tokens` are what it has spent."""

    def __init__(self, settings: Settings, send: _Send) -> None:
        self.calls = self.tokens = 0
        self.scrub = Scrubber(settings["privacy.patterns"])
        self._settings, self._send = settings, send
        self._count = exact_counter(settings.cache_root, bulk=True)

    @classmethod
    def of(cls, settings: Settings, chat: Chat | None = None) -> Self:
        """The function, or else the configured endpoint."""
        if chat is None:
            return cls(settings, _Endpoint(settings))
        if not callable(chat):
            raise InputError("llm must be true, false, or a function from a list of chat messages to text.")
        return cls(settings, lambda messages: (chat(messages), None))

    @staticmethod
    def is_configured(settings: Settings) -> bool:
        return bool(settings["llm.endpoint"] and settings["llm.model"])

    def ask(self, messages: Sequence[Message]) -> str:
        """The reply's text. Raises CapError, having sent nothing, if the call might pass a cap."""
        scrubbed = [{**message, "content": self.scrub(readable(message["content"]))} for message in messages]
        sent = sum(self._count(message["content"]) for message in scrubbed)
        needs = {"llm.max_calls": self.calls + 1, "llm.max_tokens": self.tokens + sent + limits.REPLY_TOKENS}
        for cap, need in needs.items():
            if need > self._settings[cap]:
                raise CapError(f"{cap} is {self._settings[cap]:,}, and the next call needs {need:,}. Raise it.")
        self.calls += 1
        reply, cost = self._send(scrubbed)
        if not isinstance(reply, str):
            raise LlmError(f"The model must reply with text, not {type(reply).__name__}.")
        self.tokens += cost or sent + self._count(reply)
        return _THINKING.sub("", reply).strip()

    def ask_json(self, messages: Sequence[Message]) -> object:
        """The first JSON object or list in the reply, whatever fence or prose surrounds it."""
        for attempt in range(limits.LLM_RETRIES + 1):
            reply = self.ask(amended(messages, _AGAIN) if attempt else messages)
            # Only the first opening counts: a later one may be a whole part of a reply that was cut off.
            if start := _JSON_START.search(reply):
                try:
                    return json.JSONDecoder(strict=False).raw_decode(reply[start.start() :].lstrip())[0]
                except (ValueError, RecursionError):
                    continue
        raise LlmError(
            f"The model's JSON was cut off or missing, {limits.LLM_RETRIES + 1} times. "
            "Use a more capable model, or give it a larger context."
        )


def amended(messages: Sequence[Message], remark: str) -> list[Message]:
    """The same request with a remark at its end. Some servers refuse two messages in a row from the user."""
    *earlier, last = messages
    return [*earlier, {**last, "content": f"{last['content']}\n\n{remark}"}]


class _Endpoint:
    """The `openai` client, which retries timeouts, 429 and 5xx with back-off."""

    def __init__(self, settings: Settings) -> None:
        for key in ("llm.endpoint", "llm.model"):
            if not settings[key]:
                raise LlmError(f"No model is set up: {key} is empty. Use `llmwiki config set` or {variable(key)}.")
        self._settings, self._host = settings, _host(settings["llm.endpoint"])
        if not re.fullmatch("[ -~]*", settings["llm.api_key"]):
            raise LlmError("llm.api_key holds a line break or a character that no key has. Copy it again.")
        try:
            import openai  # noqa: F401
        except ImportError:
            raise LlmError("A model needs the extra `llm`, which is one package: pip install openai") from None

    def __call__(self, messages: list[Any]) -> tuple[object, int | None]:
        import openai

        key = self._settings["llm.api_key"] or "none"  # Given no key, the client would send OPENAI_API_KEY.
        try:
            with openai.OpenAI(
                base_url=self._settings["llm.endpoint"],
                api_key=key,
                default_headers={"Authorization": f"Bearer {key}"},
                timeout=self._settings["llm.timeout"],
                max_retries=limits.LLM_RETRIES,
            ) as client:
                completion = client.chat.completions.create(
                    model=self._settings["llm.model"],
                    messages=messages,
                    max_completion_tokens=limits.REPLY_TOKENS,
                    extra_headers=dict.fromkeys(_ambient_headers(), openai.Omit()),
                )
            cost = completion.usage and completion.usage.total_tokens
            return completion.choices[0].message.content or "", cost if isinstance(cost, int) else None
        except openai.APITimeoutError:
            problem = f"did not reply in {self._settings['llm.timeout']} s. Raise llm.timeout, or try again later"
        except openai.APIConnectionError:
            problem = "cannot be reached. Check that it is running, and llm.endpoint"
        except openai.APIStatusError as error:
            fix = _FIXES.get(error.status_code, "Try again later")
            problem = f"answered {error.status_code} ({self._reason(error.body)}). {fix}"
        except (openai.APIError, ValueError, AttributeError, LookupError, TypeError):  # The client checks no reply.
            problem = "did not answer with a chat completion. Check llm.endpoint, which often ends in /v1"
        raise LlmError(f"The model at {self._host} {problem}.")

    def _reason(self, body: object) -> str:
        """The server's own words, which may repeat the key."""
        words = str(body.get("message", body) if isinstance(body, dict) else body or "no reason given")
        if key := self._settings["llm.api_key"]:
            words = words.replace(key, "(hidden)")
        return shortened(Scrubber()(readable(words)), 200)


def _host(endpoint: str) -> str:
    """What an error may show of the address, whose other parts can hold a password."""
    try:
        address = urlsplit(endpoint)
        if address.scheme in ("http", "https") and address.hostname and endpoint.isprintable():
            return address.hostname + (f":{address.port}" if address.port else "")
    except ValueError:
        pass
    raise LlmError("llm.endpoint must be a web address, such as http://localhost:11434/v1.")


def _ambient_headers() -> set[str]:
    """Headers that the client fills from OPENAI_* variables, which were set for some other endpoint."""
    custom = re.findall(r"^\s*([^:\n]+?)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.MULTILINE)
    return {"OpenAI-Organization", "OpenAI-Project", *(name for name in custom if name.lower() != "authorization")}
