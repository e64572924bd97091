"""A recipe's stages, each made when it is first needed.

A stage's folder is named by a digest of all that it depends on. So a changed recipe redoes only what the
change touches, nothing stale is ever reused, and experiments share the stages that they have in common.
"""

import hashlib
import json
import math
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel

from capmend.decoding.beam import SearchSettings
from capmend.errors import CapmendError
from capmend.models.build import Decoder, build_decoder
from capmend.models.settings import DecoderSettings
from capmend.recall.index import CaptionIndex
from capmend.recall.lexicon import Lexicon
from capmend.recall.memory import Memory
from capmend.recall.recaller import Recaller
from capmend.storage.model_folder import Manifest, TrainedModel, words_digest
from capmend.storage.standardiser import Standardiser
from capmend.storage.weights import copy_matching, load_module, save_module
from capmend.text.punctuation import learn_marks
from capmend.text.spelling import learn_spellings
from capmend.text.tokenizer import TOKENIZER
from capmend.text.vocabulary import SPECIALS, Vocabulary
from capmend.training.collection import Collection
from capmend.training.drafts import Drafts, DraftsByKind, GivenDrafts, kept_drafts, write_drafts
from capmend.training.examples import Examples
from capmend.training.faults import Planter
from capmend.training.fusion import FusionSearch
from capmend.training.initial import initialise
from capmend.training.matcher import train_matcher
from capmend.training.recipe import Recipe, Role
from capmend.training.run import Run
from capmend.training.schedule import Schedule
from capmend.training.split import TrainingSplit
from capmend.training.stages import DecoderTrainer
from capmend.training.text_corpus import TextCorpus
from capmend.vision.checkpoint import TOKENIZER_FILE
from capmend.vision.encoder import Encoder


def digest(*parts: Any) -> str:
    """Defaults are left out, so that a new setting does not orphan the runs that users have."""
    text = json.dumps(parts, sort_keys=True, default=lambda part: part.model_dump(exclude_defaults=True))
    return hashlib.sha256(text.encode()).hexdigest()[:10]


@dataclass(eq=False)
class Trainer:
    recipe: Recipe
    collection: Collection
    encoder: Encoder | None
    run: Run
    parent: TrainedModel | None = None  # the model to start from
    given: GivenDrafts | None = None
    text: TextCorpus | None = None

    def __post_init__(self) -> None:
        recipe, compile = self.recipe, self.recipe.compile and self.run.device.type == "cuda"
        self.run = replace(self.run, seed=recipe.seed, compile=compile, cpu_bfloat16=recipe.cpu_bfloat16)
        self.stages: dict[str, Run] = {}  # those met so far, in order

    @property
    def search(self) -> SearchSettings:
        """Stages search without the penalties, so these can be tuned afterwards with no retraining."""
        return self.recipe.search.model_copy(update={"length_penalty": 0.0, "repeat_penalty": 0.0})

    def stage(self, name: str, *causes: BaseModel | str | float | None) -> Run:
        folder = self.run.folder / f"{name}-{digest(self.data_digest, *causes)}"
        self.stages[name] = replace(self.run, folder=folder)
        return self.stages[name]

    @cached_property
    def data_digest(self) -> str:
        train, dev, recipe = self.collection.train, self.collection.dev, self.recipe
        data = (train.keys, train.captions, dev.keys, dev.captions, train.store.fingerprint.digest)
        start = self.parent and _identity(self.parent)
        return digest(data, start, recipe.seed, recipe.text, recipe.vision.spread)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        captions = (words for image in self.collection.train.tokens for words in image)
        vocabulary = Vocabulary.count(captions, self.recipe.text.min_count)
        if self.parent:
            return self.parent.vocabulary.grown(vocabulary.words)
        if len(vocabulary) == len(SPECIALS):
            raise CapmendError(f"no word occurs {self.recipe.text.min_count} times; lower text.min_count")
        return vocabulary

    @cached_property
    def standardiser(self) -> Standardiser:
        train = self.collection.train
        if self.parent:
            return self.parent.standardiser
        if spread := self.recipe.vision.spread:
            return Standardiser.fit(train.stream(), spread)
        return Standardiser.identity(train.store.fingerprint.dim)

    @cached_property
    def recaller(self) -> Recaller:
        train, recipe, vocabulary = self.collection.train, self.recipe, self.vocabulary
        pooled = np.empty((len(train), train.store.fingerprint.dim), np.float32)
        for row, image in zip(pooled, train.stream(), strict=True):
            row[:] = image.pooled
        memory = Memory.build(pooled, train.keys, train.references(vocabulary), train.captions, train.names)
        lexicon = retriever = None
        if recipe.recall.lexicon_words and self.encoder and self.encoder.reads_text:
            self.run.say(f"recall: reading {len(vocabulary)} words with the encoder's text side")
            lexicon = Lexicon.build(vocabulary, self.encoder.text, pooled)
        elif recipe.recall.lexicon_words and self.encoder and self.encoder.lacks_tokenizer:
            self.run.say(f"warning: the encoder has no {TOKENIZER_FILE}, so the model gets no lexicon")
        if recipe.recall.retriever == "matcher":
            run = self.stage("matcher", recipe.matcher)
            matcher = train_matcher(train, self.collection.dev, vocabulary, recipe.matcher, run)
            retriever = CaptionIndex.build(
                matcher, memory, train.references(vocabulary), recipe.recall.shortlist
            )
        return Recaller(memory, vocabulary, recipe.recall, lexicon, retriever)

    def split(self, examples: Examples) -> TrainingSplit:
        return TrainingSplit(
            examples, self.standardiser, self.recaller, self.recipe.text.max_words, self.run.device
        )

    @cached_property
    def train(self) -> TrainingSplit:
        return self.split(self.collection.train)

    @cached_property
    def dev(self) -> TrainingSplit:
        return self.split(self.collection.dev)

    def _fresh(
        self, role: Role, drafts: Drafts | None = None, only: list[int] | None = None
    ) -> DecoderTrainer:
        """A decoder that has had none of its stages."""
        part, split = self.recipe.decoders[role], self.train
        torch.manual_seed(self.run.seed_for(role))
        decoder = build_decoder(part.model, len(self.vocabulary), split.examples.store.fingerprint.dim)
        initialise(decoder, split)
        if self.parent and role in self.parent.decoders:
            copy_matching(self.parent.decoders[role], decoder)
        elif part.from_captioner and role != "captioner":
            copy_matching(self._cross_entropy_captioner.decoder, decoder)
        return DecoderTrainer(decoder.to(self.run.device), split, self.dev, self.search, drafts, only)

    def _first_stage(self, name: str, model: DecoderSettings, schedule: Schedule, *causes: str) -> Run:
        recipe = self.recipe
        matcher = recipe.matcher if recipe.recall.retriever == "matcher" else None
        recall = (recipe.recall, matcher) if model.recalls else (str(bool(self.recaller.lexicon)),)
        return self.stage(name, model, schedule, *recall, *causes)

    def _begin(self, role: Role, learner: DecoderTrainer, *inputs: str) -> DecoderTrainer:
        """The stages up to cross-entropy. Each is a cause of those after it."""
        part, causes = self.recipe.decoders[role], list(inputs)
        if part.reading.epochs and self.text:
            name, text = f"{role}-reading", self.text.encoded(self.vocabulary, self.recipe.text.max_words)
            run = self._first_stage(name, part.model, part.reading, *causes, digest(self.text.groups))
            learner.reading(name, part.reading, run, text)
            causes.append(run.folder.name)
        if part.copying.epochs:
            run = self._first_stage(f"{role}-copying", part.model, part.copying, *causes)
            learner.copying(f"{role}-copying", part.copying, run)
            causes.append(run.folder.name)
        run = self._first_stage(role, part.model, part.cross_entropy, *causes)

        def keep_early(epoch: int) -> None:
            if role == "captioner" and run.main and epoch <= math.ceil(part.cross_entropy.epochs / 2):
                save_module(run.folder / "early.safetensors", learner.decoder)

        learner.cross_entropy(role, part.cross_entropy, run, keep_early)
        return learner

    def _finish(self, role: Role, learner: DecoderTrainer) -> Decoder:
        """The stages after cross-entropy."""
        part, before = self.recipe.decoders[role], self.stages[role]
        if part.mse.epochs:
            before = self.stage(f"{role}-mse", before.folder.name, part.mse)
            learner.mse(f"{role}-mse", part.mse, before)
        if part.self_critical.epochs:
            run = self.stage(f"{role}-critical", before.folder.name, part.self_critical)
            learner.self_critical(f"{role}-critical", part.self_critical, run)
        return learner.decoder

    @cached_property
    def _cross_entropy_captioner(self) -> DecoderTrainer:
        """The captioner after cross-entropy, which is where editors start."""
        return self._begin("captioner", self._fresh("captioner"))

    @cached_property
    def captioner(self) -> Decoder:
        learner = self._cross_entropy_captioner
        return self._finish("captioner", replace(learner, decoder=deepcopy(learner.decoder)))

    def _drafters(self) -> list[tuple[Decoder, list[int]]]:
        """The models that draft the training images, each with its share of them."""
        part, settings, everything = self.recipe.captioner, self.recipe.drafts, list(range(len(self.train)))
        if settings.source == "captioner" or not part.cross_entropy.epochs:
            return [(self.captioner, everything)]
        if settings.source == "early":
            early = self._fresh("captioner").decoder
            load_module(self.stages["captioner"].folder / "early.safetensors", early)
            return [(early, everything)]
        folds = np.array([int(key[-8:], 16) % settings.folds for key in self.collection.train.keys])
        drafters = []
        for fold in range(settings.folds):
            learner = self._fresh("captioner", only=np.flatnonzero(folds != fold).tolist())
            name = f"fold{fold + 1}"
            run = self._first_stage(name, part.model, part.cross_entropy, str(settings.folds))
            learner.cross_entropy(name, part.cross_entropy, run)
            drafters.append((learner.decoder, np.flatnonzero(folds == fold).tolist()))
        return drafters

    @cached_property
    def drafts(self) -> Drafts:
        settings, search = self.recipe.drafts, self.search
        captioner, latest = self._cross_entropy_captioner.decoder, self.stages["captioner"]
        if settings.source == "captioner":
            captioner, latest = self.captioner, self.stages.get("captioner-critical", latest)
        run = self.stage(
            "drafts", latest.folder.name, settings, digest(self.given.captions) if self.given else None
        )

        def make() -> DraftsByKind:
            self.run.say("drafts: drafting the training images")
            given = self._given(self.train)
            written: DraftsByKind = {"searched": given, "sampled": given}
            if not all(given):
                drafters = self._drafters()
                torch.manual_seed(run.seed_for("drafts"))
                drafted = write_drafts(drafters, self.train, search, settings.sampled > 0)
                written = {
                    kind: [a or b for a, b in zip(given, drafted[kind], strict=True)] for kind in drafted
                }
            dev = zip(self._given(self.dev), self.dev.write(captioner, search), strict=True)
            return written | {"dev": [a or b for a, b in dev]}

        written = kept_drafts(run, make)
        planter = Planter(self.collection.train, self.vocabulary) if settings.repairs else None
        return Drafts(settings, self.train, written, written["dev"], planter, foreign=bool(self.given))

    def _given(self, split: TrainingSplit) -> list[list[int]]:
        if not self.given:
            return [[] for _ in range(len(split))]
        entries = split.examples.entries
        drafts = [self.vocabulary.encode(self.given.find(entry.name, entry.image_id)) for entry in entries]
        name = "training" if split is self.train else "dev"
        self.run.say(f"drafts: {self.given.path} has {sum(map(bool, drafts))} of {len(drafts)} {name} images")
        return drafts

    def editor(self, role: Role) -> Decoder:
        """Asking again loads its finished stages anew."""
        learner = self._fresh(role, self.drafts)
        causes = self.stages["drafts"].folder.name, str(self.recipe.editors[role].from_captioner)
        return self._finish(role, self._begin(role, learner, *causes))

    @cached_property
    def decoders(self) -> dict[str, Decoder]:
        return {"captioner": self.captioner, **{role: self.editor(role) for role in self.recipe.editors}}

    @cached_property
    def fusion_search(self) -> FusionSearch:
        return FusionSearch(self.decoders, self.dev, self.recipe, self.run)

    @cached_property
    def model(self) -> TrainedModel:
        recipe, train = self.recipe, self.collection.train
        manifest = Manifest(
            fingerprint=train.store.fingerprint,
            tokenizer=TOKENIZER,
            vocabulary=words_digest(self.vocabulary.words),
            decoders={role: decoder.settings for role, decoder in self.decoders.items()},
            fusion=self.fusion_search.fusion,
            redraft=self.fusion_search.redraft,
            search=self.fusion_search.search,
            recall=recipe.recall,
            careful=recipe.careful is not None,
            recipe=recipe.model_dump(exclude_none=True),
        )
        typed = [caption for captions in train.captions for caption in captions]
        spellings = (self.parent.spellings if self.parent else {}) | learn_spellings(typed)
        spellings = {word: form for word, form in spellings.items() if word in self.vocabulary}
        known = self.vocabulary.__contains__
        marks = {words: mark for words, mark in learn_marks(typed).items() if all(map(known, words.split()))}
        return TrainedModel(
            manifest, self.vocabulary, spellings, self.standardiser, self.recaller, self.decoders, marks
        )


def _identity(model: TrainedModel) -> list[Any]:
    """A model as it was trained. The starter's redrafting was switched off later, which changes no run."""
    manifest, words = model.manifest, model.decoders["captioner"].embedding.weight
    if manifest.fusion and manifest.recipe.get("redraft") == "always":
        manifest = manifest.model_copy(update={"redraft": True})
    return [manifest, hashlib.sha256(words.detach().cpu().numpy().tobytes()).hexdigest()]
