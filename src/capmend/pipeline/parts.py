"""The parts of an open model that captioning, checking and editing work with."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from capmend.checking.checker import Checker
from capmend.checking.cloze.checker import ClozeChecker, Embed
from capmend.checking.judge import WEIGHTS, default_judge
from capmend.drafting.generator import CaptionGenerator
from capmend.errors import CapmendError
from capmend.recall.familiarity import Familiarity
from capmend.support.hub import DownloadError
from capmend.teaching.taught import Taught
from capmend.vision.extractor import FeatureExtractor
from capmend.vision.features import Features
from capmend.vision.imported import ImportedFeatures
from capmend.vlm import DEFAULT_VLM, VisionLanguageModel, open_vlm

log = logging.getLogger("capmend")


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    """Each opens at first use, so captioning familiar photos never fetches the vision-language model."""

    folders: Sequence[Path]
    base: CaptionGenerator  # without what was taught
    extractor: FeatureExtractor | ImportedFeatures
    taught: Taught | None
    vlm_name: str | None = None
    quick: bool = False
    exact: bool = False

    @cached_property
    def generator(self) -> CaptionGenerator:
        return self.base.recalling(self.taught.recaller) if self.taught else self.base

    @cached_property
    def cloze(self) -> ClozeChecker | None:
        model, encoder = self.base.first, self.extractor.encoder
        if not model.manifest.careful:
            return None
        lexicon = model.recaller.lexicon
        embed = encoder.text if encoder and lexicon else None
        return ClozeChecker.load(self.folders[0] / "careful", model.vocabulary, lexicon=lexicon, embed=embed)

    @property
    def embed(self) -> Embed | None:
        """The encoder's text side, if checking uses one."""
        return self.cloze.embed if self.cloze else None

    def trusted(self, image: Features) -> frozenset[str]:
        """The taught words that apply to this image."""
        return self.taught.near(image).trusted() if self.taught else frozenset()

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity(self.base.first.recaller.memory)

    @cached_property
    def vlm(self) -> VisionLanguageModel | None:
        if self.quick:
            return None
        if isinstance(self.extractor, ImportedFeatures):
            log.warning("Imported features have no pixels for a vision-language model: going on as --quick.")
            return None
        try:
            return open_vlm(self.vlm_name or DEFAULT_VLM, self.base.device, exact=self.exact)
        except DownloadError as error:
            if self.vlm_name:
                raise DownloadError(f"--vlm {error}") from error
            raise DownloadError(f"{error}. Use --quick to work without it, which finds much less.") from error

    @cached_property
    def quick_checker(self) -> Checker:
        return Checker(self.cloze, None, default_judge())

    @cached_property
    def checker(self) -> Checker:
        if not (self.cloze or self.vlm):
            raise CapmendError(f"{self.folders[0]} was trained without the editor that careful mode needs")
        return replace(self.quick_checker, vlm=self.vlm)

    @cached_property
    def identity(self) -> str:
        """Changes with anything that could change a result: weights, taught entries, the encoding."""
        digest = hashlib.sha256(self.extractor.store.fingerprint.digest.encode())
        for folder in self.folders:
            for path in sorted([*folder.glob("[!.]*"), *folder.glob("*/[!.]*")]):
                if path.is_file() and path.relative_to(folder).parts[0] != "run":
                    digest.update(path.read_bytes())
        if self.vlm_name or "vlm" in vars(self):
            vlm = self.vlm.identity if self.vlm else ""
        else:  # it may never be needed, and its revision is pinned
            vlm = "" if self.quick else f"{DEFAULT_VLM} {self.exact}"
        digest.update(WEIGHTS.read_bytes() + vlm.encode())
        return digest.hexdigest()[:32]
