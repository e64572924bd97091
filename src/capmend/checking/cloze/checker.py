"""A model's trained part in checking: how a caption fits its image, and which changes its data suggest."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from capmend.checking.cloze.calibration import Calibration, fit_evidence
from capmend.checking.cloze.judge import VISUAL, WORTH_A_LOOK, Judge, Verdict, second_look, shortlist
from capmend.checking.cloze.model import Cloze, ClozeSettings
from capmend.checking.cloze.proposals import propose
from capmend.checking.cloze.reading import Reader, Reading
from capmend.checking.cloze.relations import Relations
from capmend.checking.cloze.sentence import Sentence
from capmend.errors import CapmendError, refuse_newer
from capmend.recall.codes import unit
from capmend.recall.lexicon import Lexicon
from capmend.storage.standardiser import Standardiser
from capmend.storage.weights import load_module, load_tensors, save_module, save_tensors
from capmend.support.files import write_text
from capmend.support.odds import probability
from capmend.text.spans import sentences
from capmend.text.vocabulary import Vocabulary
from capmend.vision.features import Features

VERSION = 1
TELLS_AGAINST = -1.0  # summed log lift below which a caption's words are rarer for its image than in general

Embed = Callable[[Sequence[str]], np.ndarray]


class ClozeChecker:
    """Each caption is read on its own, so a result never depends on the batch."""

    def __init__(self, reader: Reader, judge: Judge, calibration: Calibration, embed: Embed | None) -> None:
        self.reader, self.judge, self.calibration, self.embed = reader, judge, calibration, embed
        mean = reader.standardiser.mean[0]
        self.usual = mean / np.sqrt((mean**2 + reader.standardiser.deviation[0] ** 2).sum())

    @property
    def confidence(self) -> float:
        return self.calibration.confidence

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

    def is_misfit(self, image: Features, caption: str, fit: float) -> bool:
        """A poor fit is not enough, since "Our holiday, 2019" has one too: its words must tell against it."""
        if fit >= self.calibration.flag_below:
            return False
        lifts = [
            reading.lift[word]
            for reading in self.read(image, caption).values()
            for place, word in zip(reading.places, reading.ids, strict=True)
            if not reading.sentence.fixed[place]
        ]
        return len(lifts) > 1 and sum(lifts) < TELLS_AGAINST

    def verdicts(self, image: Features, reading: Reading, *, look: bool) -> list[Verdict]:
        """Every change worth considering, with its log-odds.

        With `look`, the text side weighs the likeliest.
        """
        proposals = propose(self.reader, reading)
        odds = self.judge.weigh(proposals)
        best = shortlist(self.reader, proposals, odds)
        if look and (weights := self.calibration.second_look):
            for i, evidence in self.looks(image, reading.sentence, best).items():
                best[i] = replace(best[i], odds=float(evidence @ weights))
        listed = {verdict.change for verdict in best}
        others = zip(proposals, np.minimum(odds, WORTH_A_LOOK if look else np.inf).tolist(), strict=True)
        return best + [
            Verdict(other.kind, other.change, value) for other, value in others if other.change not in listed
        ]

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
    ) -> "ClozeChecker":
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
