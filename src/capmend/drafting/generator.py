"""Drafting and redrafting a batch of images with one model, or with several as one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from capmend.decoding.beam import beam_search
from capmend.decoding.constraints import Constraints, compile_rules
from capmend.decoding.forcing import log_likelihood, trace
from capmend.errors import CapmendError
from capmend.models.context import Context, padded
from capmend.models.decoder import Decoder, Stepper
from capmend.models.ensemble import Ensemble
from capmend.recall.recaller import Recaller
from capmend.results import Alternative, Explanation, Rules, Trace
from capmend.storage.model_folder import TrainedModel
from capmend.text.punctuation import punctuate
from capmend.text.vocabulary import PAD
from capmend.vision.features import Features

Words = Sequence[str]
MOST_DRAFT_WORDS = 120  # an editor reads no further into one sentence
WIDEST = 64


@dataclass(frozen=True)
class Request:
    """What a caller asks of a search."""

    rules: Rules | None = None
    n_best: int = 1
    beam: int | None = None

    def __post_init__(self) -> None:
        for name, value in (("n_best", self.n_best), ("beam", 1 if self.beam is None else self.beam)):
            if not 1 <= value <= WIDEST:
                raise CapmendError(f"{name} must be from 1 to {WIDEST}, not {value}")


@dataclass(frozen=True)
class Written:
    words: list[str]  # without the rules' prefix
    alternatives: tuple[Alternative, ...]  # best first

    @property
    def text(self) -> str:
        return self.alternatives[0].caption


class Bound(nn.Module):
    """A decoder with its own context, since each model of an ensemble standardises and recalls for itself."""

    def __init__(self, decoder: Decoder | Ensemble, context: Context) -> None:
        super().__init__()
        self.decoder, self.context = decoder, context
        self.step = decoder.step

    def start(self, _: Context) -> tuple[Any, Any]:
        return self.decoder.start(self.context)


class CaptionGenerator:
    def __init__(self, models: Sequence[TrainedModel], device: torch.device) -> None:
        self.models, self.device = models, device
        self.first = models[0]
        self.vocabulary = self.first.vocabulary
        for other in models[1:]:
            self.first.manifest.fingerprint.require(other.manifest.fingerprint)
            if other.vocabulary.words != self.vocabulary.words:
                raise CapmendError("the models of an ensemble must share one vocabulary")
        self.edits = any(model.manifest.fusion for model in models)
        self.redrafts = any(model.manifest.fusion and model.manifest.redraft for model in models)
        self.constraints = lru_cache(16)(self._compile)

    def _compile(self, rules: Rules | None) -> Constraints:
        return compile_rules(rules, self.vocabulary, spellings=self.first.spellings)

    def text(self, tokens: Sequence[int], rules: Rules | None) -> str:
        """With the collection's punctuation, where the rules leave room for it."""
        plain, limits = self.constraints(rules).write(tokens), rules or Rules()
        marked = punctuate(plain, self.first.marks, len(limits.prefix))
        whole = all(phrase in marked for phrase in limits.required if phrase in plain)
        return marked if whole and len(marked) <= (limits.max_chars or len(marked)) else plain

    def recalling(self, recaller: Recaller) -> "CaptionGenerator":
        """With another memory for the first model."""
        return CaptionGenerator([replace(self.first, recaller=recaller), *self.models[1:]], self.device)

    def look(self, images: Sequence[Features]) -> "RecalledBatch":
        contexts = []
        for model in self.models:
            ids = evidence = scores = None
            if any(decoder.settings.recalls for decoder in model.decoders.values()):
                ids, evidence = model.recaller.recall(images)
                scores = model.recaller.word_scores(images)
            contexts.append(
                model.standardiser.context(
                    images, self.device, recalled=ids, evidence=evidence, word_scores=scores
                )
            )
        return RecalledBatch(self, images, contexts)


@dataclass(frozen=True)
class RecalledBatch:
    """Images with their recalled words. Given drafts, a method uses the editors, and else the captioner."""

    generator: CaptionGenerator
    images: Sequence[Features]
    contexts: list[Context]  # one for each model

    def _decoder(self, drafts: Sequence[Words] | None) -> tuple[Stepper, Context]:
        generator = self.generator
        pairs: list[tuple[Decoder | Ensemble, Context]]
        if drafts is None or not generator.edits:
            pairs = [
                (b.decoders["captioner"], c) for b, c in zip(generator.models, self.contexts, strict=True)
            ]
        else:
            draft = padded([generator.vocabulary.encode(words[:MOST_DRAFT_WORDS]) for words in drafts])
            pairs = [
                (model.fused(), replace(context, draft=draft.to(generator.device)))
                for model, context in zip(generator.models, self.contexts, strict=True)
                if model.manifest.fusion
            ]
        return pairs[0] if len(pairs) == 1 else (Ensemble([Bound(*pair) for pair in pairs]), pairs[0][1])

    def write(self, request: Request, drafts: Sequence[Words] | None = None) -> list[Written]:
        search = self.generator.first.manifest.search
        search = search.model_copy(update={"beam": request.beam or search.beam})
        rules = self.generator.constraints(request.rules)
        found = beam_search(*self._decoder(drafts), search, constraints=rules, n_best=request.n_best)
        return [
            Written(
                [rules.words[token] for token in best[0].tokens],
                tuple(
                    Alternative(
                        caption=self.generator.text(each.tokens, request.rules), score=round(each.score, 3)
                    )
                    for each in best
                ),
            )
            for best in found
        ]

    def likelihood(self, captions: Sequence[Words], drafts: Sequence[Words] | None = None) -> list[float]:
        """Each caption's mean log-probability a token."""
        ids = [self.generator.vocabulary.encode(words[:MOST_DRAFT_WORDS]) for words in captions]
        return [steps.mean().item() for steps in log_likelihood(*self._decoder(drafts), ids)]

    def explain(self, drafts: Sequence[Words], edited: Sequence[Words] | None) -> list[Explanation]:
        """How the captioner weighs each draft, and how the editors got from it to `edited`."""
        recalled = self.generator.first.recaller.entries(self.images)
        captioner = self._traces(drafts, None)
        editor = self._traces(edited, drafts) if edited and self.generator.edits else [None] * len(drafts)
        return [
            Explanation(recalled=entries, captioner=first, editor=second, grid=image.grid)
            for image, entries, first, second in zip(self.images, recalled, captioner, editor, strict=True)
        ]

    def _traces(self, captions: Sequence[Words], drafts: Sequence[Words] | None) -> list[Trace]:
        vocabulary = self.generator.vocabulary
        captions = [words[:MOST_DRAFT_WORDS] for words in captions]
        decoder, context = self._decoder(drafts)
        traces = []
        for i, parts in enumerate(trace(decoder, context, [vocabulary.encode(words) for words in captions])):
            real = None if context.recalled is None else context.recalled[i] != PAD
            draft = tuple(drafts[i][:MOST_DRAFT_WORDS]) if drafts else ()
            traces.append(
                Trace(
                    words=tuple(captions[i]),
                    attention=_listed(parts.get("attention"), context.region_mask[i]),
                    recalled_words=()
                    if context.recalled is None
                    else tuple(vocabulary.decode(context.recalled[i].tolist())),
                    recalled_weights=_listed(parts.get("recalled_weights"), real),
                    switch=_listed(parts.get("switch")),
                    draft_words=draft,
                    alignment=_listed(_among_words(parts.get("alignment"), len(draft))),
                    copy_gate=_listed(parts.get("copy_gate")),
                )
            )
        return traces


def _among_words(alignment: Tensor | None, count: int) -> Tensor | None:
    """A pointer also weighs the draft's end, which is not shown."""
    if alignment is None:
        return None
    words, rest = alignment[:, :count], alignment[:, count:]
    return torch.nn.functional.normalize(words, p=1, dim=1, eps=1e-30) if rest.any() else words


def _listed(values: Tensor | None, columns: Tensor | None = None) -> Any:
    return None if values is None else (values if columns is None else values[:, columns]).tolist()
