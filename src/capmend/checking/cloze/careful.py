"""The careful editor: the smallest change that the image supports, and only when confident."""

import json
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from capmend.checking.cloze.calibration import Calibration, fit_evidence, log_odds, probability
from capmend.checking.cloze.house_rules import HouseRules
from capmend.checking.cloze.judge import VISUAL, Judge, Verdict, second_look, shortlist
from capmend.checking.cloze.model import Cloze, ClozeSettings
from capmend.checking.cloze.proposals import propose
from capmend.checking.cloze.reading import Reader, Reading
from capmend.checking.cloze.relations import Relations
from capmend.checking.cloze.sentence import Sentence
from capmend.errors import CapmendError, refuse_newer
from capmend.recall.codes import unit
from capmend.recall.lexicon import Lexicon
from capmend.results import Edit, Edited, Rules
from capmend.storage.standardiser import Standardiser
from capmend.storage.weights import load_module, load_tensors, save_module, save_tensors
from capmend.support.files import write_text
from capmend.text.diff import apply, chain, shifted
from capmend.text.spans import sentences
from capmend.text.vocabulary import Vocabulary
from capmend.vision.features import Features

VERSION = 1
MOST_VISUAL_EDITS = 3  # in one sentence
MOST_EDITS = 40
FURTHER_EDIT = 1.0  # the log-odds by which each later visual edit of a sentence must be surer

Embed = Callable[[Sequence[str]], np.ndarray]


@dataclass(frozen=True)
class Job:
    """One caption's image and terms."""

    image: Features
    trusted: frozenset[str]
    rules: HouseRules
    bar: float  # log-odds
    sentences: int


class CarefulEditor:
    """Each caption is read on its own, so a result never depends on the batch."""

    def __init__(self, reader: Reader, judge: Judge, calibration: Calibration, embed: Embed | None) -> None:
        self.reader, self.judge, self.calibration, self.embed = reader, judge, calibration, embed
        mean = reader.standardiser.mean[0]
        self.usual = mean / np.sqrt((mean**2 + reader.standardiser.deviation[0] ** 2).sum())

    @property
    def confidence(self) -> float:
        return self.calibration.confidence

    def mend(
        self,
        features: Sequence[Features],
        captions: Sequence[str],
        *,
        confidence: float | None = None,
        trusted: Sequence[Collection[str]] | None = None,
        rules: Rules | None = None,
    ) -> list[Edited]:
        """`trusted` holds, for each image, the lower-case words that are never faults."""
        confidence = self.confidence if confidence is None else confidence
        if not 0 <= confidence <= 1:
            raise CapmendError(f"the confidence must lie between 0 and 1, not {confidence}")
        house = HouseRules.of(rules)
        return [
            self._mend(Job(image, house.wanted.union(words), house, log_odds(confidence), 1), caption)
            for image, caption, words in zip(features, captions, trusted or [()] * len(captions), strict=True)
        ]

    def fit(self, features: Sequence[Features], captions: Sequence[str]) -> list[float]:
        """How well each caption fits its image, from 0 to 1."""
        return [
            self._fit(image, caption, self.read(image, caption))
            for image, caption in zip(features, captions, strict=True)
        ]

    def read(self, image: Features, caption: str, trusted: Collection[str] = ()) -> dict[int, Reading]:
        """The sentences that have words, by where they start."""
        vocabulary = self.reader.vocabulary
        found = {
            start: Sentence.of(caption[start:end], vocabulary, trusted) for start, end in sentences(caption)
        }
        return {
            start: self.reader.read(image, [sentence])[0] for start, sentence in found.items() if sentence
        }

    def fit_evidence(self, image: Features, caption: str, readings: Collection[Reading]) -> np.ndarray:
        text = self.embed([caption])[0] if self.embed else None
        return fit_evidence(list(readings), unit(image.pooled), self.usual, text)

    def looks(
        self, image: Features, sentence: Sentence, verdicts: Sequence[Verdict]
    ) -> dict[int, np.ndarray]:
        """The text side's evidence on each verdict that it has a say in."""
        visual = {i: verdict for i, verdict in enumerate(verdicts) if verdict.kind in VISUAL}
        if not (self.embed and visual):
            return {}
        texts = self.embed(
            [sentence.text, *(sentence.changed(verdict.change) for verdict in visual.values())]
        )
        return {
            i: second_look(verdict.odds, verdict.kind, unit(image.pooled), self.usual, texts[[0, row]])
            for row, (i, verdict) in enumerate(visual.items(), 1)
        }

    def _fit(self, image: Features, caption: str, readings: dict[int, Reading]) -> float:
        if not caption.strip():
            return 0.0
        return probability(float(self.fit_evidence(image, caption, readings.values()) @ self.calibration.fit))

    def _mend(self, job: Job, caption: str) -> Edited:
        readings = self.read(job.image, caption, job.trusted)
        fit = self._fit(job.image, caption, readings)
        job = replace(job, sentences=len(readings))
        edits: list[Edit] = []
        said: set[tuple[str, ...]] = set()
        end = 0
        for start, reading in readings.items():
            sentence = reading.sentence
            gap, end = (end, start), start + len(sentence.text)
            plain = tuple(sentence.text.lower().rstrip(". ").split())
            if plain in said and len(sentence) > 2 and not caption[slice(*gap)].strip() and job.bar < 7:
                edits.append(
                    Edit(span=(gap[0], end), old=caption[gap[0] : end], new="", confidence=probability(7))
                )
                continue
            said.add(plain)
            room = job.rules.max_chars - len(caption) - sum(len(edit.new) - len(edit.old) for edit in edits)
            edits += [shifted(edit, start) for edit in self._mend_sentence(job, reading, max(room, 0))]
        mended = apply(caption, edits)
        if self._wholly_wrong(readings, fit) and not self._rescued(job, mended, edits):
            return Edited(original=caption, caption=caption, edits=(), fit=fit, flagged=True)
        return Edited(original=caption, caption=mended, edits=tuple(edits), fit=fit)

    def _wholly_wrong(self, readings: dict[int, Reading], fit: float) -> bool:
        """A poor fit is not enough, since "Our holiday, 2019" has one too: its words must tell against it."""
        lifts = [
            reading.lift[word]
            for reading in readings.values()
            for place, word in zip(reading.places, reading.ids, strict=True)
            if not reading.sentence.fixed[place]
        ]
        return fit < self.calibration.flag_below and len(lifts) > 1 and sum(lifts) < -1

    def _rescued(self, job: Job, mended: str, edits: Sequence[Edit]) -> bool:
        """Whether one edit was all that a badly fitting caption needed."""
        return (
            len(edits) == 1 and self._fit(job.image, mended, self.read(job.image, mended, job.trusted)) > 0.5
        )

    def _mend_sentence(self, job: Job, reading: Reading, room: float) -> list[Edit]:
        original = reading.sentence.text
        edits: list[Edit] = []
        written: set[str] = set()
        visual = 0
        for _ in range(MOST_EDITS):
            sentence = reading.sentence
            if change := job.rules.remedy(self.reader, reading):
                confidence = 1.0
            elif verdict := self._decide(job, reading, visual, room - len(sentence.text) + len(original)):
                change, confidence = verdict.change, probability(verdict.odds)
                visual += verdict.kind in VISUAL
            else:
                break
            edits = chain(original, edits, sentence.edit(change, round(confidence, 4)))
            written.update(change.tokens)
            sentence = Sentence.of(apply(original, edits), self.reader.vocabulary, job.trusted | written)
            (reading,) = self.reader.read(job.image, [sentence])
        return edits

    def _decide(self, job: Job, reading: Reading, visual: int, room: float) -> Verdict | None:
        """The best change, if it clears the bar. `visual` edits have been made already."""
        sentence, rules = reading.sentence, job.rules
        breaches = len(rules.breaches(sentence.tokens))
        proposals = [
            proposal
            for proposal in propose(self.reader, reading)
            if (visual < MOST_VISUAL_EDITS or proposal.kind not in VISUAL)
            and rules.breaches_after(sentence.tokens, proposal.change) <= breaches
            and (room == math.inf or len(sentence.changed(proposal.change)) - len(sentence.text) <= room)
        ]
        # The bar is set for one sentence a caption, so a long one's sentences share its chance of a fault.
        shared = math.log(job.sentences)
        handicaps = [shared + FURTHER_EDIT * visual * (proposal.kind in VISUAL) for proposal in proposals]
        verdicts = shortlist(self.reader, proposals, self.judge.weigh(proposals) - np.array(handicaps))
        if weights := self.calibration.second_look:
            for i, evidence in self.looks(job.image, sentence, verdicts).items():
                verdicts[i] = replace(verdicts[i], odds=float(evidence @ weights))
        best = max(verdicts, key=lambda verdict: verdict.odds, default=None)
        return best if best and best.odds >= job.bar else None

    def save(self, folder: Path, compact: bool = False) -> None:
        """`compact` stores the large matrices in eight bits."""
        folder.mkdir(parents=True, exist_ok=True)
        reader = self.reader
        relations = {name: torch.from_numpy(array) for name, array in asdict(reader.relations).items()}
        if compact and len(reader.vocabulary) < 2**15:
            relations |= {name: relations[name].short() for name in ("neighbours", "partners")}
        save_tensors(folder / "relations.safetensors", relations, compact=compact)
        save_module(folder / "cloze.safetensors", reader.cloze, compact=compact)
        save_module(folder / "judge.safetensors", self.judge)
        reader.standardiser.save(folder / "standardiser.safetensors")
        header = {
            "version": VERSION,
            "words": len(reader.vocabulary),
            "lexicon": reader.lexicon is not None,
            "cloze": reader.cloze.settings.model_dump(),
            "calibration": self.calibration.model_dump(),
        }
        write_text(folder / "careful.json", json.dumps(header, indent=1) + "\n")

    @classmethod
    def load(
        cls,
        folder: Path,
        vocabulary: Vocabulary,
        *,
        lexicon: Lexicon | None = None,
        embed: Embed | None = None,
    ) -> "CarefulEditor":
        """`vocabulary` may have grown since. `lexicon` and `embed` are needed if training had them."""
        try:
            header = json.loads((folder / "careful.json").read_bytes())
        except (OSError, ValueError) as error:
            raise CapmendError(f"{folder} holds no careful editor: {error}") from error
        refuse_newer(f"the careful editor in {folder}", header["version"], VERSION)
        calibration = Calibration(**header["calibration"])
        if (header["lexicon"] and not lexicon) or (calibration.second_look and not embed):
            raise CapmendError(
                f"the careful editor in {folder} needs its encoder's text side, which is missing"
            )
        standardiser = Standardiser.load(folder / "standardiser.safetensors")
        vocabulary = Vocabulary(vocabulary.words[: header["words"]])
        cloze = Cloze(ClozeSettings(**header["cloze"]), len(vocabulary), standardiser.mean.shape[1])
        judge = Judge()
        load_module(folder / "cloze.safetensors", cloze)
        load_module(folder / "judge.safetensors", judge)
        arrays = {
            name: tensor.numpy() for name, tensor in load_tensors(folder / "relations.safetensors").items()
        }
        reader = Reader(
            cloze.eval(),
            Relations(**arrays),
            standardiser,
            vocabulary,
            lexicon if header["lexicon"] else None,
        )
        return cls(reader, judge, calibration, embed if calibration.second_look else None)
