"""Questions, critiques and captions from a chat model on a server."""

import base64
import io
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from capmend.errors import CapmendError, ResourceError
from capmend.vlm import critique
from capmend.vlm.client import Client
from capmend.vlm.interface import Objection, Passage, Prompt, Reply

YES_OR_NO = " Answer yes or no."
ANSWER_TOKENS = 6  # for a yes or a no, with any markup before it
THOUGHT_TOKENS = 4096  # more for each reply of a model whose thinking cannot be turned off
CANDIDATES = 10  # tokens whose log-probabilities are asked for
BARE_ANSWER = {"yes": 4.0, "no": -4.0}  # log-odds without log-probabilities; a no is then cut to `floor`


class ServerModel:
    parallel = 4
    batch = 1
    size = 1024
    multilingual = True
    floor = -math.inf

    def __init__(self, address: str) -> None:
        self.client = Client(address)
        self.thinks = False  # until a reply shows that it does
        self.critiques = True  # until it fails the test of that

    @property
    def identity(self) -> str:
        return f"{self.client.url} {self.client.name}"

    def look(self, picture: Image.Image) -> "ServerView":
        picture, data = picture.copy(), io.BytesIO()
        picture.thumbnail((self.size, self.size))
        picture.info.clear()  # the pixels go, and no metadata
        picture.save(data, "JPEG", quality=92)
        return ServerView(self, "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode())

    def write(self, views: Sequence["ServerView"], prompts: Sequence[Prompt]) -> list[Reply]:
        return [view.write(prompt) for view, prompt in zip(views, prompts, strict=True)]


class Said(NamedTuple):
    text: str  # without any thoughts
    finished: bool
    steps: list[dict[str, Any]]  # each token, with the log-probabilities of its rivals


class ServerView:
    """The image comes first in every request, so a server that caches prefixes encodes it once."""

    def __init__(self, server: ServerModel, image: str) -> None:
        self.server, self.image = server, image

    def ask(self, questions: Sequence[str]) -> list[float | None]:
        requests = (question.removesuffix(YES_OR_NO) + YES_OR_NO for question in questions)
        wishes = {"logprobs": True, "top_logprobs": CANDIDATES}
        answers = (_yes_odds(self._put(request, ANSWER_TOKENS, _answer, **wishes)) for request in requests)
        return [odds and max(odds, self.server.floor) for odds in answers]

    def read(self, passages: Sequence[Passage]) -> None:
        return None

    def critique(self, caption: str) -> list[Objection] | None:
        if not self.server.critiques:
            return None
        said = self._put(critique.request(caption), critique.TOKENS, response_format=critique.FORMAT)
        return critique.objections(caption, said.text)

    def write(self, prompt: Prompt) -> Reply:
        begin = f" Begin your answer with: {prompt.beginning}" if prompt.beginning else ""
        said = self._put(prompt.request + begin, prompt.most_tokens)
        return Reply(said.text, said.finished)

    def _put(self, request: str, tokens: int, usable: Callable[[str], Any] = bool, **wishes: Any) -> Said:
        """A reply that is cut off before it says anything may be a thought, so it is given more room."""
        roomy = self.server.thinks
        said = self._complete(request, tokens + THOUGHT_TOKENS * roomy, wishes)
        if roomy or said.finished or usable(said.text):
            return said
        return self._complete(request, tokens + THOUGHT_TOKENS, wishes)

    def _complete(self, request: str, tokens: int, wishes: dict[str, Any]) -> Said:
        content = [{"type": "image_url", "image_url": {"url": self.image}}, {"type": "text", "text": request}]
        reply = self.server.client.complete(content, tokens, **wishes)
        try:
            choice = reply["choices"][0]
            message, reason = choice["message"], choice.get("finish_reason")
            # A chat template may open the thought itself, and then the reply only closes it.
            text, tags = re.subn(r"(?s)^.*</think>|^\s*<think>.*", "", message.get("content") or "")
            hidden = ((reply.get("usage") or {}).get("completion_tokens_details") or {}).get(
                "reasoning_tokens"
            )
            steps = (choice.get("logprobs") or {}).get("content") or []
        except (LookupError, TypeError, AttributeError):
            raise ResourceError(
                f"{self.server.client.url} is not OpenAI-compatible: no choice came"
            ) from None
        if message.get("refusal") or reason == "content_filter":
            raise CapmendError(f"the vision-language model refused: {message.get('refusal') or reason!r}")
        if thought := bool(tags or hidden or message.get("reasoning_content") or message.get("reasoning")):
            self.server.thinks = True
        elif self.server.thinks and reason == "length":
            text = ""  # the thought never ended
        return Said(text.strip(), reason != "length", [] if thought else steps)


def _yes_odds(said: Said) -> float | None:
    """From the token that gave the answer. An answer that is not listed is as likely as the last that is."""
    if not (answer := _answer(said.text)):
        return None
    step = next((step for step in said.steps if _answer(step.get("token") or "") == answer), {})
    listed = step.get("top_logprobs") or []
    values = np.array([other.get("logprob") for other in listed], dtype=float)  # JSON's null becomes NaN
    if len(values) < 2 or not np.isfinite(values).all():
        return BARE_ANSWER[answer]
    words = np.array([_answer(other.get("token") or "") for other in listed])
    yes, no = (max(np.logaddexp.reduce(values[words == word]), values.min()) for word in BARE_ANSWER)
    return float(yes - no)


def _answer(text: str) -> str:
    """The yes or no with which a text begins, after markup such as `**` or `<answer>`. Empty if neither."""
    found = re.match(r"(?:<[^<>]*>|answer|[\W_])*(yes|no)(?![a-z])", text.lower())
    return found[1] if found else ""
