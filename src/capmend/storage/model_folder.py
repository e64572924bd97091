"""A model folder: JSON and safetensors, with a format version."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from capmend.decoding.beam import SearchSettings
from capmend.errors import CapmendError, ResourceError, refuse_newer
from capmend.models.build import Decoder, DecoderSettings, build_decoder
from capmend.models.ensemble import Ensemble
from capmend.recall.recaller import Recaller
from capmend.recall.settings import RecallSettings
from capmend.storage.standardiser import Standardiser
from capmend.storage.weights import load_module, save_module
from capmend.support.files import checksum, write_bytes, write_text
from capmend.support.settings import Settings
from capmend.text.tokenizer import check_tokenizer
from capmend.text.vocabulary import Vocabulary
from capmend.vision.fingerprint import Fingerprint

VERSION = 2  # 1 did not list its files
MANIFEST = "model.json"
STARTER = Path(__file__).parents[1] / "starter"
TAUGHT = "taught.safetensors"  # it changes after training, so it is not listed
OPTIONAL = ("editnet", "dcnet", "matcher", "lexicon")


class Manifest(Settings):
    """What `model.json` holds, but for its version and its list of files."""

    fingerprint: Fingerprint
    tokenizer: str
    vocabulary: str  # a digest of the words
    decoders: dict[str, DecoderSettings]
    fusion: dict[str, float]  # the weight of each decoder when a draft is edited; empty without editors
    redraft: bool = True  # whether captioning has the editors go over its own drafts
    search: SearchSettings
    recall: RecallSettings
    careful: bool
    recipe: dict[str, Any]  # for the record: loading never reads it


@dataclass(frozen=True)
class TrainedModel:
    """Everything that writes and rewrites captions. The careful editor is kept beside it, under careful/."""

    manifest: Manifest
    vocabulary: Vocabulary
    spellings: dict[str, str]
    standardiser: Standardiser
    recaller: Recaller
    decoders: dict[str, Decoder]
    marks: dict[str, str]  # punctuation

    def fused(self, weights: dict[str, float] | None = None) -> Decoder | Ensemble:
        return fuse(self.decoders, weights or self.manifest.fusion)

    def save(self, folder: Path, *, compact: bool = False, keep_text: bool = False) -> None:
        """The manifest goes last, so a folder that has one is whole."""
        (folder / MANIFEST).unlink(missing_ok=True)
        for part in OPTIONAL:  # an earlier model's would be taken for this one's
            (folder / f"{part}.safetensors").unlink(missing_ok=True)
        words = {"words": self.vocabulary.words, "spellings": self.spellings, "marks": self.marks}
        write_text(folder / "vocabulary.json", json.dumps(words) + "\n")
        self.standardiser.save(folder / "standardiser.safetensors")
        self.recaller.save(folder, keep_text=keep_text)
        for role, decoder in self.decoders.items():
            save_module(folder / f"{role}.safetensors", decoder, compact=compact)
        write_manifest(folder, self.manifest)

    @classmethod
    def load(cls, folder: Path, device: torch.device | str = "cpu") -> "TrainedModel":
        manifest = read_manifest(folder)
        words = _read_json(folder / "vocabulary.json")
        vocabulary = read_vocabulary(folder)
        check_files(folder)
        decoders = {}
        with torch.random.fork_rng([]):  # building draws random weights, which the caller should not notice
            for role, settings in manifest.decoders.items():
                decoder = build_decoder(settings, len(vocabulary), manifest.fingerprint.dim)
                load_module(folder / f"{role}.safetensors", decoder)
                decoders[role] = decoder.to(device).eval()
        standardiser = Standardiser.load(folder / "standardiser.safetensors")
        recaller = Recaller.load(folder, vocabulary, manifest.recall)
        spellings, marks = words.get("spellings", {}), words.get("marks", {})
        return cls(manifest, vocabulary, spellings, standardiser, recaller, decoders, marks)


def fuse(decoders: dict[str, Decoder], weights: dict[str, float]) -> Decoder | Ensemble:
    members = [decoders[role] for role in weights]
    return members[0] if len(members) == 1 else Ensemble(members, list(weights.values()))


def model_folder(model: str | Path | None) -> Path:
    """None, or "starter" where no folder has that name, is the starter model."""
    return STARTER if model is None or (str(model) == "starter" and not Path(model).exists()) else Path(model)


def copy_model(source: Path, target: Path) -> None:
    """Without permissions, since an install may be read-only. The manifest goes last, as in `save`."""
    for path in sorted(filter(Path.is_file, source.rglob("*")), key=lambda path: path.name == MANIFEST):
        write_bytes(target / path.relative_to(source), path.read_bytes())


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        if (folder / "run").is_dir():
            raise CapmendError(f"{folder} has not finished training; repeat its `capmend train` command")
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise CapmendError(f"{folder} is not a model: {cause}")
    fields = _read_json(folder / MANIFEST)
    fields.pop("files", None)
    if isinstance(version := fields.pop("version", None), int):
        refuse_newer(f"the model {folder}", version, VERSION)
    try:
        manifest = Manifest.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise CapmendError(f"{folder / MANIFEST} is not a capmend model's: {place}: {first['msg']}") from None
    check_tokenizer(folder, manifest.tokenizer)
    return manifest


def read_vocabulary(folder: Path) -> Vocabulary:
    vocabulary = Vocabulary(_read_json(folder / "vocabulary.json").get("words", ()))
    if words_digest(vocabulary.words) != read_manifest(folder).vocabulary:
        raise CapmendError(f"{folder / 'vocabulary.json'} is not the vocabulary that the model learnt")
    return vocabulary


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Lists the model's files, with their checksums, as they are now."""
    parts = [folder / "vocabulary.json", *folder.glob("[!.]*.safetensors")]
    parts += folder.glob("careful/[!.]*.*") if manifest.careful else []
    files = {path.relative_to(folder).as_posix(): _checksum(path) for path in parts if path.name != TAUGHT}
    fields = {"version": VERSION, **manifest.model_dump(mode="json"), "files": dict(sorted(files.items()))}
    write_text(folder / MANIFEST, json.dumps(fields, indent=1) + "\n")


def check_files(folder: Path) -> None:
    """Refuse a model with a missing or damaged part, even one that would only be opened later."""
    for name, recorded in _read_json(folder / MANIFEST).get("files", {}).items():
        if not (path := folder / name).is_file() or _checksum(path) != recorded:
            raise _damaged(path)


def _checksum(path: Path) -> str:
    """JSON counts by its content, since Git on Windows changes line ends."""
    if path.suffix == ".json":
        return f"crc32:{zlib.crc32(json.dumps(_read_json(path)).encode()):08x}"
    return checksum(path)


def _damaged(path: Path) -> ResourceError:
    remedy = "install capmend again" if path.is_relative_to(STARTER) else "copy or train the model again"
    return ResourceError(f"{path} is missing or damaged; {remedy}")


def words_digest(words: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:16]


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, FileNotFoundError) as error:
        raise _damaged(path) from error
