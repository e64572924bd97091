"""Chat completions from an OpenAI-compatible server, such as llama.cpp's, vLLM's or Ollama's."""

import os
import time
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from capmend.errors import CapmendError, ResourceError, first_line
from capmend.support.progress import BILLS
from capmend.support.threads import interruptibly

KEY = "CAPMEND_VLM_KEY"
TIMEOUT = "CAPMEND_VLM_TIMEOUT"
SECONDS = 120.0  # for one answer; a server may first have to load its model
ATTEMPTS = 5
FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0  # seconds; the wait doubles, unless the server names one
PASSING = frozenset([408, 409, 429, 500, 502, 503, 504])  # statuses that are worth another try
REFUSING = frozenset([400, 403, 413, 422])  # OpenAI refuses log-probabilities with 403
# llama.cpp and vLLM turn thinking off by the first field, and Ollama and OpenAI by the second.
DIRECT = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none", "temperature": 0}


class Refused(CapmendError):
    """The server does not take this request, so its row fails and the run goes on."""


class Client:
    """The URL ends in /v1 or at the host, and `#name` after it chooses one of the server's models."""

    def __init__(self, address: str) -> None:
        try:
            url = httpx.URL(address)
            seconds = float(os.environ.get(TIMEOUT, SECONDS))
            trusted = httpx.create_ssl_context()  # which reads SSL_CERT_FILE and SSL_CERT_DIR
        except (httpx.InvalidURL, ValueError, OSError) as error:
            raise CapmendError(f"--vlm, {TIMEOUT} or SSL_CERT_FILE is wrong: {first_line(error)}") from None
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
        self._http = httpx.Client(
            base_url=self.url, headers=headers, timeout=seconds, verify=trusted, trust_env=False
        )
        self.accepted: set[str] = set()  # fields of a request
        self.refused: set[str] = set()

    @cached_property
    def name(self) -> str:
        if self.chosen:
            return self.chosen
        names = [str(model.get("id")) for model in self._request("GET", "models").get("data") or ()]
        if len(names) != 1:
            raise CapmendError(
                f"{self.url} serves {len(names)} models ({', '.join(names[:8])}); name one as URL#NAME"
            )
        return names[0]

    def complete(self, content: list[Any], most_tokens: int, **wishes: Any) -> dict[str, Any]:
        """A field that the server refuses is left out from then on, unless the server has taken it before."""
        wishes = DIRECT | wishes | {"max_tokens": most_tokens}
        refused = set(self.refused)
        while True:
            body = {field: value for field, value in wishes.items() if field not in refused}
            untried = [field for field in body if field not in self.accepted]
            if "max_tokens" in refused:
                body["max_completion_tokens"] = most_tokens
            body |= {"model": self.name, "messages": [{"role": "user", "content": content}]}
            try:
                reply = self._request("POST", "chat/completions", body)
                break
            except Refused as error:
                if not untried:
                    raise
                named = [field for field in untried if field.removeprefix("top_") in str(error)]
                refused.update(named or untried[:1])
        self.accepted.update(body)
        self.refused.update(refused)
        BILLS.append((reply.get("usage") or {}).get("total_tokens") or 0)
        return reply

    def _request(self, method: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        def send() -> httpx.Response:
            return interruptibly(lambda: self._http.request(method, path, json=body)).raise_for_status()

        retrying = Retrying(
            _sleep, stop_after_attempt(ATTEMPTS), _wait, retry_if_exception(_may_pass), reraise=True
        )
        try:
            return dict(retrying(send).json())
        except httpx.HTTPStatusError as error:
            status, said = error.response.status_code, " ".join(error.response.text.split())
            said = (said.replace(self._key, "…") if self._key else said)[:300]
            if status == 401 or (status == 403 and "logprobs" not in said):
                raise ResourceError(f"{self.url} refused the key ({status}); set {KEY}") from None
            kind = Refused if _refuses(error.response) else ResourceError
            raise kind(f"{self.url} answered {status}: {said}") from None
        except httpx.TimeoutException:
            raise ResourceError(f"{self.url} did not answer in time; {TIMEOUT} sets the seconds") from None
        except httpx.HTTPError as error:
            raise ResourceError(f"{self.url} cannot be reached: {first_line(error)}") from None
        except (ValueError, TypeError):
            raise ResourceError(f"{self.url} is not OpenAI-compatible: it sent no JSON object") from None


def _refuses(response: httpx.Response) -> bool:
    """llama.cpp answers 500 to an image that it cannot take."""
    return response.status_code in REFUSING or (response.status_code == 500 and "image" in response.text)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in PASSING and not _refuses(error.response)
    return isinstance(error, httpx.TransportError)


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    named = error.response.headers.get("Retry-After", "") if isinstance(error, httpx.HTTPStatusError) else ""
    seconds = float(named) if named.isdecimal() else FIRST_WAIT * 2 ** (state.attempt_number - 1)
    return min(seconds, LONGEST_WAIT)


def _sleep(seconds: float) -> None:
    interruptibly(lambda: time.sleep(seconds))
