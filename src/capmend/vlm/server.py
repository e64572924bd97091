"""A model on an OpenAI-compatible server, such as llama.cpp's, vLLM's or Ollama's."""

import base64
import io
import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote

import httpx
import numpy as np
from PIL import Image
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from capmend.errors import CapmendError, ResourceError, first_line
from capmend.vlm.interface import Prompt, Reply

T = TypeVar("T")

KEY = "CAPMEND_VLM_KEY"
TIMEOUT = "CAPMEND_VLM_TIMEOUT"
SECONDS = 120.0  # for one answer; a server may first have to load its model
ATTEMPTS = 5
FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0  # seconds; the wait doubles, unless the server names one
PASSING = frozenset([408, 409, 429, 500, 502, 503, 504])  # statuses that are worth another try
ANSWER_TOKENS = 4  # for a yes or a no, with any markup before it
CANDIDATES = 10  # tokens whose log-probabilities are asked for
# What a bare yes or no counts as, in log-odds: the default model's median for each on the dev captions.
BARE_ANSWER = {"yes": 4.0, "no": -2.0}


class ServerModel:
    """The URL ends in /v1 or at the host, and `#name` after it chooses one of the server's models."""

    parallel = 4
    batch = 1
    size = 1024
    multilingual = True

    def __init__(self, address: str) -> None:
        try:
            url = httpx.URL(address)
            seconds = float(os.environ.get(TIMEOUT, SECONDS))
        except (httpx.InvalidURL, ValueError) as error:
            raise CapmendError(
                f"the URL of --vlm, or {TIMEOUT}, cannot be read: {first_line(error)}"
            ) from None
        if url.userinfo or url.query:
            raise CapmendError(f"the URL of --vlm may hold no password or query; put a key in {KEY}")
        self.chosen = unquote(url.fragment)
        path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self.url = url.copy_with(path=path, fragment=None)
        self._key = os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise CapmendError(f"{KEY} holds characters that no key has")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # It follows no redirect and takes no proxy from the environment, so images go to this URL alone.
        self._client = httpx.Client(base_url=self.url, headers=headers, timeout=seconds, trust_env=False)
        self.gives_log_probs = True

    @cached_property
    def name(self) -> str:
        if self.chosen:
            return self.chosen
        names = [str(model.get("id")) for model in self.request("GET", "models").get("data") or ()]
        if len(names) != 1:
            raise CapmendError(
                f"{self.url} serves {len(names)} models ({', '.join(names[:8])}); name one as URL#NAME"
            )
        return names[0]

    @property
    def identity(self) -> str:
        return f"{self.url} {self.name}"

    def look(self, picture: Image.Image) -> "ServerView":
        picture, data = picture.copy(), io.BytesIO()
        picture.thumbnail((self.size, self.size))
        picture.info.clear()  # the pixels go, and no metadata
        picture.save(data, "JPEG", quality=92)
        return ServerView(self, "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode())

    def write(self, views: Sequence["ServerView"], prompts: Sequence[Prompt]) -> list[Reply]:
        return [view.write(prompt) for view, prompt in zip(views, prompts, strict=True)]

    def complete(self, messages: list[dict[str, Any]], most_tokens: int, *, odds: bool) -> dict[str, Any]:
        body = {"model": self.name, "messages": messages, "max_tokens": most_tokens, "temperature": 0}
        if odds and self.gives_log_probs:
            try:
                return self.request(
                    "POST", "chat/completions", body | {"logprobs": True, "top_logprobs": CANDIDATES}
                )
            except Refused:  # some refuse the fields that they do not know, and some ignore them
                self.gives_log_probs = False
        return self.request("POST", "chat/completions", body)

    def request(self, method: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        retrying = Retrying(
            retry=retry_if_exception(_may_pass), stop=stop_after_attempt(ATTEMPTS), wait=_wait, reraise=True
        )
        try:
            return dict(
                retrying(lambda: self._client.request(method, path, json=body).raise_for_status()).json()
            )
        except httpx.HTTPStatusError as error:
            status, said = error.response.status_code, " ".join(error.response.text.split())
            said = (said.replace(self._key, "…") if self._key else said)[:200]
            if status in (401, 403):
                raise ResourceError(f"{self.url} refused the key ({status}); set {KEY}") from None
            raise (Refused if status in (400, 422) else ResourceError)(
                f"{self.url} answered {status}: {said}"
            ) from None
        except httpx.TimeoutException:
            raise ResourceError(f"{self.url} did not answer in time; {TIMEOUT} sets the seconds") from None
        except httpx.HTTPError as error:
            raise ResourceError(f"{self.url} cannot be reached: {first_line(error)}") from None
        except (ValueError, TypeError):
            raise ResourceError(
                f"{self.url} is not an OpenAI-compatible server: it sent no JSON object"
            ) from None


class Refused(ResourceError):
    """The server does not take such a request."""


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in PASSING
    return isinstance(error, httpx.TransportError)


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    named = error.response.headers.get("Retry-After", "") if isinstance(error, httpx.HTTPStatusError) else ""
    return min(
        float(named) if named.isdigit() else FIRST_WAIT * 2 ** (state.attempt_number - 1), LONGEST_WAIT
    )


class ServerView:
    """The image comes first in every request, so a server that caches prefixes encodes it once."""

    def __init__(self, server: ServerModel, image: str) -> None:
        self.server, self.image = server, image

    def ask(self, questions: Sequence[str]) -> list[float | None]:
        return [
            self._put(f"{question} Answer yes or no.", ANSWER_TOKENS, _yes_odds, odds=True)
            for question in questions
        ]

    def write(self, prompt: Prompt) -> Reply:
        begin = f" Begin your answer with: {prompt.beginning}" if prompt.beginning else ""
        return self._put(prompt.request + begin, prompt.most_tokens, _reply, odds=False)

    def _put(self, request: str, most_tokens: int, read: Callable[[dict[str, Any]], T], *, odds: bool) -> T:
        content = [
            {"type": "image_url", "image_url": {"url": self.image}},
            {"type": "text", "text": request},
        ]
        reply = self.server.complete([{"role": "user", "content": content}], most_tokens, odds=odds)
        try:
            return read(reply["choices"][0])
        except (LookupError, TypeError, AttributeError):
            raise ResourceError(
                f"{self.server.url} is not an OpenAI-compatible server: its reply has no choice"
            ) from None

    def score(self, texts: Sequence[tuple[str, str]]) -> None:
        return None

    def suggest(self, beginnings: Sequence[str], count: int) -> list[list[str]]:
        return [[] for _ in beginnings]


def _reply(choice: dict[str, Any]) -> Reply:
    """Some servers leave a reasoning model's thoughts in its reply."""
    text = re.sub(r"(?s)^\s*<think>.*?(</think>|$)", "", choice["message"]["content"] or "")
    return Reply(text.strip(), choice.get("finish_reason") != "length")


def _yes_odds(choice: dict[str, Any]) -> float | None:
    """From the first token that is a yes or a no.

    An answer that is not listed is as likely as the last that is.
    """
    for step in (choice.get("logprobs") or {}).get("content") or ():
        listed = [(_word(other["token"]), other["logprob"]) for other in step.get("top_logprobs") or ()]
        if _word(step["token"]) in BARE_ANSWER and len(listed) > 1:
            least = min(value for _, value in listed)
            yes, no = (
                np.logaddexp.reduce([value for word, value in listed if word == answer] or [least])
                for answer in BARE_ANSWER
            )
            return float(yes - no)
    return BARE_ANSWER.get(_word(choice["message"]["content"] or ""))


def _word(text: str) -> str:
    return next(iter(re.findall(r"[a-z]+", text.lower())), "")
