"""A model's trained part in checking: what its own captions say of an image, and of words."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from capmend.checking.cloze.model import Cloze, ClozeSettings, ImageState
from capmend.checking.cloze.relations import Relations
from capmend.errors import CapmendError, refuse_newer
from capmend.recall.codes import unit
from capmend.recall.lexicon import Lexicon, content_words
from capmend.storage.standardiser import Standardiser
from capmend.storage.weights import load_module, load_tensors, save_module, save_tensors
from capmend.support.files import write_text
from capmend.support.odds import probability
from capmend.text.spans import find_words
from capmend.text.vocabulary import Vocabulary
from capmend.vision.features import Features

VERSION = 2  # version 1 also held a judge and a calibration, which are no longer read
NEVER = -30.0  # the log-probability of a word that is not a content word
RAREST = 1e-5
GROUNDED = 0.3  # the agreement between captions of one image from which a word names something visible
FITTING = 0.01  # the least probability of a synonym in the place of a banned word
# On Flickr8k's dev photos, own captions lie about 0.14 above the usual cosine, and others' 0.05 below it.
FIT_SLOPE, FIT_MIDPOINT = 50.0, 0.08

Embed = Callable[[Sequence[str]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Reading:
    """What the model makes of the place of one word."""

    word: int
    seeing: np.ndarray  # (V,) log P(word | both sides, image)
    support: np.ndarray  # (V,) the log of how much more likely the image makes each word here
    lift: np.ndarray  # (V,) log of how much more than usual this image's captions use each word
    lexicon: np.ndarray  # (V,)


@dataclass(eq=False)
class ClozeChecker:
    cloze: Cloze
    relations: Relations
    standardiser: Standardiser
    vocabulary: Vocabulary
    lexicon: Lexicon | None
    embed: Embed | None = None  # the encoder's text side, if it has one

    def __post_init__(self) -> None:
        self.is_content = np.isin(self.vocabulary.words, content_words(self.vocabulary))
        self.content = np.flatnonzero(self.is_content)
        self.log_rate = np.log(self.relations.rate + RAREST)

    def see(self, images: Sequence[Features]) -> ImageState:
        device = self.cloze.embedding.device
        scores = np.zeros((len(images), len(self.vocabulary)), np.float32)
        if self.lexicon:
            known = self.lexicon.scores(np.stack([image.pooled for image in images]))[:, : scores.shape[1]]
            scores[:, : known.shape[1]] = known
        return self.cloze.see(self.standardiser.context(images, device), torch.from_numpy(scores).to(device))

    @torch.inference_mode()
    def read(self, image: Features, sentence: str) -> dict[int, Reading]:
        """For each known content word, by the character at which it starts."""
        words = find_words(sentence)
        ids = self.vocabulary.encode(word.token for word in words)
        if not len(places := np.flatnonzero(self.is_content[ids])):
            return {}
        sight, sides = self.see([image]), self.cloze.read([ids])
        logits = self.cloze.words(sides, places, sight, np.zeros(len(places), int), self.content)
        seeing, blind = (self._by_word(view.log_softmax(1), NEVER) for view in logits)
        mentions = torch.nn.functional.logsigmoid(self.cloze.mentions(sight, self.content))
        lift = self._by_word(mentions, np.log(RAREST))[0] - self.log_rate
        return {
            words[place].start: Reading(
                ids[place], seeing[row], seeing[row] - blind[row], lift, sight.lexicon[0].numpy()
            )
            for row, place in enumerate(places)
        }

    def _by_word(self, values: torch.Tensor, elsewhere: float) -> np.ndarray:
        table = np.full((len(values), len(self.vocabulary)), elsewhere, np.float32)
        table[:, self.content] = values.numpy()
        return table

    @cached_property
    def visible(self) -> frozenset[str]:
        """What the model's own collection shows to be visible, such as "rises" in captions of charts."""
        agreed = np.flatnonzero(self.relations.agreement >= GROUNDED)
        return frozenset(self.vocabulary.decode(agreed.tolist()))

    def fit(self, image: Features, caption: str) -> float:
        """The cosine of a caption and its image, as the chance that they belong together."""
        assert self.embed
        cosine = float(self.embed([caption])[0] @ unit(image.pooled))
        return probability(FIT_SLOPE * (cosine - self._usual_cosine - FIT_MIDPOINT))

    @cached_property
    def _usual_cosine(self) -> float:
        """Between the model's average image and a text that says nothing. Encoders differ in it."""
        assert self.embed
        mean, deviation = self.standardiser.mean[0], self.standardiser.deviation[0]
        return float(self.embed(["a photo"])[0] @ mean / np.sqrt((mean**2 + deviation**2).sum()))

    def are_synonyms(self, word: str, other: str) -> bool:
        ids = self.vocabulary.ids
        return word in ids and other in ids and self.relations.same(ids[word], ids[other])

    def synonyms(self, reading: Reading) -> list[str]:
        """The words that the model's captions use for this one, and that fit its place, best first."""
        fitting = [i for i in self.relations.synonyms(reading.word) if reading.seeing[i] > math.log(FITTING)]
        words = self.vocabulary.decode(sorted(fitting, key=reading.seeing.__getitem__, reverse=True))
        return list(filter(str.isalpha, words))

    def save(self, folder: Path, compact: bool = False) -> None:
        """`compact` stores the large matrices in eight bits."""
        folder.mkdir(parents=True, exist_ok=True)
        relations = {name: torch.from_numpy(array) for name, array in asdict(self.relations).items()}
        if compact and len(self.vocabulary) < 2**15:
            relations |= {name: relations[name].short() for name in ("neighbours", "partners")}
        save_tensors(folder / "relations.safetensors", relations, compact=compact)
        save_module(folder / "cloze.safetensors", self.cloze, compact=compact)
        self.standardiser.save(folder / "standardiser.safetensors")
        header = {
            "version": VERSION,
            "words": len(self.vocabulary),
            "lexicon": self.lexicon is not None,
            "cloze": self.cloze.settings.model_dump(),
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
        tensors, _ = load_tensors(folder / "relations.safetensors")
        relations = Relations(**{name: tensor.numpy() for name, tensor in tensors.items()})
        return cls(
            cloze.eval(), relations, standardiser, vocabulary, lexicon if header["lexicon"] else None, embed
        )
