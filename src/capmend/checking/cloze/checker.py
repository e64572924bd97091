"""A model's trained part in checking: what its own captions say of an image, and of words."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from capmend.checking.cloze.model import Cloze, ClozeSettings
from capmend.checking.cloze.reading import Reader, Reading
from capmend.checking.cloze.relations import Relations
from capmend.errors import CapmendError, refuse_newer
from capmend.recall.codes import unit
from capmend.recall.lexicon import Lexicon
from capmend.storage.standardiser import Standardiser
from capmend.storage.weights import load_module, load_tensors, save_module, save_tensors
from capmend.support.files import write_text
from capmend.support.odds import probability
from capmend.text.vocabulary import Vocabulary
from capmend.vision.features import Features

VERSION = 2  # version 1 also held a judge and a calibration, which are no longer read
GROUNDED = 0.3  # the agreement between captions of one image from which a word names something visible
FITTING = 0.01  # the least probability of a synonym in the place of a banned word
# On Flickr8k's dev photos, own captions lie about 0.14 above the usual cosine, and others' 0.05 below it.
FIT_SLOPE, FIT_MIDPOINT = 50.0, 0.08

Embed = Callable[[Sequence[str]], np.ndarray]


@dataclass(frozen=True, eq=False)
class ClozeChecker:
    reader: Reader
    embed: Embed | None  # the encoder's text side, if it has one

    @cached_property
    def visible(self) -> frozenset[str]:
        """What the model's own collection shows to be visible, such as "rises" in captions of charts."""
        agreed = np.flatnonzero(self.reader.relations.agreement >= GROUNDED)
        return frozenset(self.reader.vocabulary.decode(agreed.tolist()))

    def fit(self, image: Features, caption: str) -> float:
        """The cosine of a caption and its image, as the chance that they belong together."""
        assert self.embed
        cosine = float(self.embed([caption])[0] @ unit(image.pooled))
        return probability(FIT_SLOPE * (cosine - self._usual_cosine - FIT_MIDPOINT))

    @cached_property
    def _usual_cosine(self) -> float:
        """Between the model's average image and a text that says nothing. Encoders differ in it."""
        assert self.embed
        mean, deviation = self.reader.standardiser.mean[0], self.reader.standardiser.deviation[0]
        return float(self.embed(["a photo"])[0] @ mean / np.sqrt((mean**2 + deviation**2).sum()))

    def are_synonyms(self, word: str, other: str) -> bool:
        ids = self.reader.vocabulary.ids
        return word in ids and other in ids and self.reader.relations.same(ids[word], ids[other])

    def synonyms(self, reading: Reading) -> list[str]:
        """The words that the model's captions use for this one, and that fit its place, best first."""
        fitting = [
            i for i in self.reader.relations.synonyms(reading.word) if reading.seeing[i] > math.log(FITTING)
        ]
        words = self.reader.vocabulary.decode(sorted(fitting, key=reading.seeing.__getitem__, reverse=True))
        return list(filter(str.isalpha, words))

    def save(self, folder: Path, compact: bool = False) -> None:
        """`compact` stores the large matrices in eight bits."""
        folder.mkdir(parents=True, exist_ok=True)
        reader = self.reader
        relations = {name: torch.from_numpy(array) for name, array in asdict(reader.relations).items()}
        if compact and len(reader.vocabulary) < 2**15:
            relations |= {name: relations[name].short() for name in ("neighbours", "partners")}
        save_tensors(folder / "relations.safetensors", relations, compact=compact)
        save_module(folder / "cloze.safetensors", reader.cloze, compact=compact)
        reader.standardiser.save(folder / "standardiser.safetensors")
        header = {
            "version": VERSION,
            "words": len(reader.vocabulary),
            "lexicon": reader.lexicon is not None,
            "cloze": reader.cloze.settings.model_dump(),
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
        """`vocabulary` may have grown since. `lexicon` is needed if training had one."""
        try:
            header = json.loads((folder / "careful.json").read_bytes())
        except (OSError, ValueError) as error:
            raise CapmendError(f"{folder} holds no careful editor: {error}") from error
        refuse_newer(f"the careful editor in {folder}", header["version"], VERSION)
        if header["lexicon"] and not lexicon:
            raise CapmendError(
                f"the careful editor in {folder} needs its encoder's text side, which is missing"
            )
        standardiser = Standardiser.load(folder / "standardiser.safetensors")
        vocabulary = Vocabulary(vocabulary.words[: header["words"]])
        cloze = Cloze(ClozeSettings(**header["cloze"]), len(vocabulary), standardiser.mean.shape[1])
        load_module(folder / "cloze.safetensors", cloze)
        tensors = load_tensors(folder / "relations.safetensors")
        relations = Relations(**{name: tensor.numpy() for name, tensor in tensors.items()})
        known = lexicon if header["lexicon"] else None
        return cls(Reader(cloze.eval(), relations, standardiser, vocabulary, known), embed)
