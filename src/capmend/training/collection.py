"""From caption files to encoded training and dev splits."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import Item, ReadOptions, read_captions
from capmend.formats.records import counted
from capmend.support.progress import meter
from capmend.text.tokenizer import tokenize
from capmend.training.examples import Example, Examples
from capmend.training.run import Run
from capmend.vision.extractor import FeatureExtractor
from capmend.vision.features import content_key
from capmend.vision.imported import ImportedFeatures

FEWEST_IMAGES = 10
DEV_SHARE, FEWEST_DEV, MOST_DEV = 0.1, 2, 1000  # CIDEr needs two images; Flickr8k's dev split has 1,000


@dataclass(frozen=True)
class Collection:
    train: Examples
    dev: Examples
    test: Examples  # empty unless it was asked for
    problems: list[str]  # inputs that were left out


def read_items(paths: Sequence[Path], options: ReadOptions, run: Run) -> tuple[list[Item], list[str]]:
    """The captioned images of every data set, and what was passed over. One with no training split is one."""
    items, problems = [], []
    for path in paths:
        dataset = read_captions(path, options)
        problems += dataset.problems
        found = dataset.items()
        for item in found:
            item.captions = [caption for caption in item.captions if tokenize(caption)]
        if bare := [item.file_name for item in found if not item.captions]:
            run.say(counted(f"{path}: images that have no caption and are left out", bare))
        found = [item for item in found if item.captions]
        if not found:
            raise CapmendError(f"{path} has no captions to train on")
        splits = {item.split for item in found}
        if "train" not in splits:
            taken = None if None in splits or len(splits) > 1 or len(paths) > 1 else found[0].split
            for item in found:
                item.split = "train" if item.split == taken else item.split
        elif loose := sum(item.split is None for item in found):
            run.say(f"{path}: {loose} images are in no split and are left out")
        items += [item for item in found if item.split]
    for problem in problems:
        run.say(problem)
    return items, problems


def encode(
    items: Sequence[Item], extractor: FeatureExtractor | ImportedFeatures, run: Run, *, test: bool = False
) -> Collection:
    """Without `test`, test images are not encoded: they are only checked for copies in the other splits."""
    wanted = [item for item in items if test or item.split != "test"]
    if run.processes > 1:  # each process fills its share of the store
        _encode_splits(wanted[run.rank :: run.processes], extractor, run)
        run.wait()
    splits, problems = _encode_splits(wanted, extractor, run)
    train, dev = splits["train"], splits["dev"]
    if len(train) < FEWEST_IMAGES:
        cause = f"; {len(problems)} could not be read, such as {problems[0]}" if problems else ""
        raise CapmendError(f"training needs {FEWEST_IMAGES} captioned images, and has {len(train)}{cause}")
    for problem in problems:
        run.say(problem)
    _warn_of_leaks(train, [*((entry.name, entry.key) for entry in dev), *_test_keys(items)], run)
    if not dev:
        train, dev = _hold_out(train)
    store = extractor.store
    return Collection(Examples(store, train), Examples(store, dev), Examples(store, splits["test"]), problems)


def _encode_splits(
    items: Sequence[Item], extractor: FeatureExtractor | ImportedFeatures, run: Run
) -> tuple[dict[str | None, list[Example]], list[str]]:
    """The items that could be read, by split, and a line for each of the others."""
    splits: dict[str | None, list[Example]] = {"train": [], "dev": [], "test": []}
    problems = []
    stream = meter("encoding", len(items), extractor.see(items), shown=run.speaks)
    for item, seen in zip(items, stream, strict=True):
        if isinstance(seen, CapmendError):
            problems.append(f"{item.file_name}: {seen}")
        else:
            splits[item.split].append(Example(item.file_name, seen.key, tuple(item.captions), item.image_id))
    return splits, problems


def _test_keys(items: Sequence[Item]) -> Iterator[tuple[str, str]]:
    for item in items:
        if item.split == "test" and item.image is not None:
            with suppress(OSError, CapmendError):
                yield item.file_name, content_key(item.image.read_bytes())


def _warn_of_leaks(train: Sequence[Example], held_out: Sequence[tuple[str, str]], run: Run) -> None:
    trained = {entry.key: entry.name for entry in train}
    if leaks := [f"{name} = {trained[key]}" for name, key in held_out if key in trained]:
        run.say(counted("warning: dev or test images that are also training images", leaks))


def _hold_out(entries: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Content keys are hashes, so the smallest are a random sample, and copies stay on one side."""
    keys = sorted({entry.key for entry in entries})
    if len(keys) < FEWEST_IMAGES:
        raise CapmendError(f"training needs {FEWEST_IMAGES} different images, and has {len(keys)}")
    held = set(keys[: min(MOST_DEV, max(FEWEST_DEV, round(DEV_SHARE * len(keys))))])
    return [e for e in entries if e.key not in held], [e for e in entries if e.key in held]
