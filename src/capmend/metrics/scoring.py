"""Scoring results against references, from files or from memory. No torch."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from capmend.errors import CapmendError
from capmend.formats import Dataset, Item, ReadOptions, Row, read_captions
from capmend.metrics import caveats, java, significance
from capmend.metrics.diagnostics import diagnose
from capmend.metrics.evaluation import Evaluation, Evaluator, Words
from capmend.metrics.matching import ReferenceIndex, images_of, label, listed, uncaptioned
from capmend.metrics.significance import Difference
from capmend.text.tokenizer import TOKENIZER, tokenize

#: A caption file or folder; a mapping from an image's id or file name to its caption or captions; or a
#: list of COCO's `{"image_id": ..., "caption": ...}`.
Source = str | os.PathLike[str] | Mapping[Any, str | Sequence[str]] | Sequence[Mapping[str, Any]]

_KEY_ORDER = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SPICE")


class Scores(dict[str, float]):
    """One system's scores, under coco-caption's keys and on its scale, where the papers' 120.0 is 1.2."""

    def __init__(
        self, evaluation: Evaluation, results: list[Row], diagnostics: dict[str, float], signature: str
    ) -> None:
        super().__init__({key: evaluation.corpus[key] for key in _KEY_ORDER if key in evaluation.corpus})
        self._evaluation = evaluation
        #: The id, or else the file name, of each image scored.
        self.images = [row.file_name if row.image_id is None else row.image_id for row in results]
        #: For each key, an array in the order of `images`.
        self.per_image = {key: evaluation.per_image[key] for key in self}
        self.diagnostics = diagnostics
        self.signature = signature
        #: What a reader of these scores should know, one line each.
        self.notes: list[str] = []

    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% bootstrap interval of each score but METEOR."""
        return {
            key: significance.interval(each) for key, each in significance.resample(self._evaluation).items()
        }

    def compare(self, baseline: "Scores") -> dict[str, Difference]:
        """These scores minus the baseline's, each with a paired 95% interval and a p-value."""
        if self.images != baseline.images:
            raise CapmendError("a paired test needs scores of the same images, against the same references")
        return significance.compare(self._evaluation, baseline._evaluation)


def score(
    results: Source,
    references: Source,
    *,
    split: str | None = None,
    frequencies: Source | None = None,
    training: Source | None = None,
    meteor: bool = False,
    spice: bool = False,
    corenlp: str | os.PathLike[str] | None = None,
) -> Scores:
    """Score one caption for each image against the image's references, exactly as coco-caption does.

    `split` keeps one split of the references. `frequencies` is a corpus for CIDEr's n-gram weights, which
    otherwise come from the references of the images scored. `training` holds captions to count copies of.
    METEOR and SPICE need Java, and SPICE the `corenlp` folder too; one that cannot run is left out, and
    `notes` says why.
    """
    report = score_systems(
        [load(results, "the results")],
        load(references, "the references"),
        split=split,
        frequencies=None if frequencies is None else load(frequencies, "the frequencies"),
        training=None if training is None else load(training, "the training captions"),
        meteor=meteor,
        spice=spice,
        corenlp=None if corenlp is None else Path(corenlp),
    )
    (scores,) = report.systems
    scores.notes = list(dict.fromkeys(report.problems + report.notes))
    return scores


def load(source: Source, name: str) -> Dataset:
    if isinstance(source, str | os.PathLike):
        return read_captions(Path(source), ReadOptions(find_images=False))
    if isinstance(source, Mapping):
        entries = list(source.items())
    elif all(isinstance(entry, Mapping) and {"image_id", "caption"} <= entry.keys() for entry in source):
        entries = [(entry["image_id"], entry["caption"]) for entry in source]
    else:
        raise CapmendError(
            f"{name} must be a path, a mapping from images to captions, or a list of COCO results"
        )
    rows = []
    for key, value in entries:
        image_id = int(key) if isinstance(key, int | np.integer) else None
        for caption in value if isinstance(value, list | tuple) else [value]:
            if not isinstance(caption, str):
                raise CapmendError(f"{name}: a caption of {key!r} is a {type(caption).__name__}, not text")
            rows.append(Row(str(key), caption if caption.strip() else None, image_id=image_id))
    return Dataset(Path(name), "memory", rows)


@dataclass
class Report:
    """Several systems, scored on the same images."""

    systems: list[Scores]
    captions: list[list[Row]]  # what each system said, under the references' names and ids
    available: int  # images with references, whether scored or not
    notes: list[str]
    problems: list[str]  # rows that could not be read, and metrics that could not be run


def score_systems(
    systems: Sequence[Dataset],
    references: Dataset,
    *,
    split: str | None = None,
    frequencies: Dataset | None = None,
    training: Dataset | None = None,
    meteor: bool = False,
    spice: bool = False,
    corenlp: Path | None = None,
) -> Report:
    """Score each system on the images that all of them cover."""
    sources = [data for data in (*systems, references, frequencies, training) if data]
    notes = [f"{data.path}: {line.removeprefix(f'{data.path}: ')}" for data in sources for line in data.notes]
    problems = [line for data in sources for line in data.problems]
    available = _captioned(references.select(split))
    others = images_of(row for row in references.rows if row.split != available[0].split) if split else []
    index = ReferenceIndex(available, others + uncaptioned(references.rows))
    matched = [_match(system, references, index, notes) for system in systems]
    places = sorted(set(matched[0]).intersection(*matched[1:]))
    if not places:
        raise CapmendError("the results have no image in common")
    images = [available[place] for place in places]
    notes += caveats.of_coverage(images, len(available), max(map(len, matched)), frequencies is not None)
    notes += [f"{references.path}: {line}" for line in caveats.of_references(images)]

    words = _tokenized(images)
    corpus = None if frequencies is None else _tokenized(_captioned(frequencies))
    evaluator = Evaluator(words, corpus)
    candidates = [[tokenize(captions[place]) for place in places] for captions in matched]
    evaluations = list(map(evaluator.evaluate, candidates))
    in_java = {"METEOR": java.meteor} if meteor else {}
    in_java |= {"SPICE": partial(java.spice, corenlp=corenlp)} if spice else {}
    texts = [list(map(" ".join, captions)) for captions in words] if in_java else []
    for key, metric in in_java.items():  # each is added to every system, or to none
        try:
            found = [metric(list(map(" ".join, captions)), texts) for captions in candidates]
        except (CapmendError, OSError) as error:
            problems.append(f"{key} is left out: {error}")
            continue
        for evaluation, (total, per_image) in zip(evaluations, found, strict=True):
            evaluation.corpus[key], evaluation.per_image[key] = total, np.array(per_image)

    seen = None if training is None else _training_captions(training)
    signature = _signature(words, corpus, evaluations[0])
    report = Report([], [], len(available), notes, problems)
    for system, captions, tokens, evaluation in zip(systems, matched, candidates, evaluations, strict=True):
        rows = [
            Row(available[place].file_name, captions[place], None, available[place].image_id)
            for place in places
        ]
        if empty := [label(row) for row, caption in zip(rows, tokens, strict=True) if not caption]:
            notes.append(f"{system.path}: an empty caption scores 0: {listed(empty)}")
        typed = [captions[place] for place in places]
        notes += [f"{system.path}: {line}" for line in caveats.of_system(typed, tokens, words)]
        report.captions.append(rows)
        report.systems.append(Scores(evaluation, rows, diagnose(tokens, seen), signature))
    return report


def _captioned(dataset: Dataset) -> list[Item]:
    if images := images_of(dataset.rows):
        return images
    raise CapmendError(f"{dataset.path}: there are no captions")


def _tokenized(images: Iterable[Item]) -> list[list[list[str]]]:
    return [list(map(tokenize, image.captions)) for image in images]


def _training_captions(dataset: Dataset) -> list[list[str]]:
    if any(row.split == "train" for row in dataset.rows):
        dataset = dataset.select("train")
    return [tokenize(row.caption) for row in dataset.rows if row.caption]


def _match(system: Dataset, references: Dataset, index: ReferenceIndex, notes: list[str]) -> dict[int, str]:
    """The system's caption for each image that it covers, by the image's place among the references."""
    # A blank row in a file is an empty caption. In a folder, it is an image that nobody captioned.
    rows = [row for row in system.rows if row.caption] if system.path.is_dir() else system.rows
    found: dict[int, Row] = {}
    unknown, unreferenced = [], []
    for row in rows:
        place = index.find(row)
        if place is None:
            unknown.append(label(row))
        elif not index.images[place].captions:
            unreferenced.append(label(row))
        elif place < index.wanted and found.setdefault(place, row) is not row:
            names = " and ".join(dict.fromkeys([label(found[place]), label(row)]))
            raise CapmendError(f"{system.path}: more than one caption for {names}; give one for each image")
    if missing := unknown or ([] if found else unreferenced):
        raise CapmendError(f"{system.path}: no references for {listed(missing)} in {references.path}")
    if not found:
        raise CapmendError(f"{system.path}: there are no captions{' for that split' if rows else ''}")
    if unreferenced:
        notes.append(f"{system.path}: left out, as the references list no caption: {listed(unreferenced)}")
    if elsewhere := len(rows) - len(found) - len(unreferenced):
        notes.append(f"{system.path}: results for other splits are left out: {elsewhere:,}")
    return {place: row.caption or "" for place, row in found.items()}


def _fingerprint(images: Sequence[Sequence[Words]]) -> str:
    """The same for the same tokens, in any file format and order."""
    lines = sorted("\t".join(sorted(map(" ".join, captions))) for captions in images)
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:8]


def _signature(
    references: Sequence[Sequence[Words]], corpus: Sequence[Sequence[Words]] | None, evaluation: Evaluation
) -> str:
    """Everything that must be equal for two scores to be comparable."""
    fields = [
        f"tok:{TOKENIZER}",
        f"images:{len(references)}",
        f"refs:{sum(map(len, references))}#{_fingerprint(references)}",
        "bleu:closest",
        "rouge:beta1.2",
        "cider:d,sigma6",
        f"df:{len(corpus)}#{_fingerprint(corpus)}" if corpus else "df:refs",
    ]
    fields += [
        field for key, field in (("METEOR", "meteor:1.5"), ("SPICE", "spice:1.0")) if key in evaluation.corpus
    ]
    return "|".join(fields)
