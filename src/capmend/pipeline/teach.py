"""`capmend memory`: changing what a model has been taught."""

import shutil
import tempfile
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePath

from filelock import FileLock

from capmend.drafting.rewriting import AT_ONCE
from capmend.errors import CapmendError
from capmend.formats import Item, read_captions
from capmend.formats.limits import MAX_CAPTION
from capmend.pipeline.core import Pipeline, load
from capmend.storage.model_folder import STARTER, TrainedModel, model_folder, read_manifest
from capmend.support.progress import Meter
from capmend.teaching.entries import FILE, TaughtImage, read_entries, write_entries
from capmend.teaching.names import learn_names
from capmend.teaching.taught import expectations
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features, content_key

LOCK = ".taught.lock"


@dataclass(frozen=True)
class Added:
    added: int  # images, those that replaced an entry included
    replaced: int
    total: int
    problems: list[str]  # one line for each image that was left out


def add(
    folder: Path,
    items: Sequence[Item],
    *,
    source: str,
    device: str = "auto",
    encoder: str | None = None,
    features: Path | None = None,
    progress: bool = False,
) -> Added:
    """Teach the model in `folder`, which is made from the starter if it does not exist.

    An image that is already there gets the new captions in place of its old ones.
    """
    _check_changeable(folder)
    captioned = [replace(item, captions=list(filter(tokenize, item.captions))) for item in items]
    captioned = [item for item in captioned if item.captions]
    if not captioned:
        raise CapmendError(f"{source} has no captions to add")
    model = load(STARTER if _is_vacant(folder) else folder, device=device, encoder=encoder, features=features)
    new: dict[str, TaughtImage] = {}
    problems = []
    with Meter("encoding", len(captioned), shown=progress) as meter:
        for entry in _entries(model.untaught(), captioned, source):
            meter.advance()
            if isinstance(entry, str):
                problems.append(entry)
            elif twin := new.get(entry.key):
                new[entry.key] = replace(
                    twin, captions=list(dict.fromkeys([*twin.captions, *entry.captions]))
                )
            else:
                new[entry.key] = entry
    if not new:
        raise CapmendError(f"none of the images of {source} could be added; {problems[0]}")

    if _is_vacant(folder) and _created(folder, list(new.values())):
        return Added(len(new), 0, len(new), problems)
    with _changing(folder) as entries:
        replaced = len(entries.keys() & new.keys())
        entries.update(new)
    return Added(len(new), replaced, len(entries), problems)


def remove(folder: Path, targets: Sequence[str]) -> tuple[int, int]:
    """Forget images, given by name, by file or by data set. Returns how many went and how many are left."""
    _check_changeable(folder)
    with _changing(folder) as entries:
        keys = {key for target in targets for key in _find(target, list(entries.values()), folder)}
        for key in keys:
            del entries[key]
    return len(keys), len(entries)


def forget(folder: Path, captions: Mapping[str, Container[str] | None]) -> int:
    """Forget these captions of each content key, or for None all. Returns how many entries changed.

    An entry with no caption left goes. What was never taught is passed over.
    """
    if _is_vacant(folder):
        return 0
    _check_changeable(folder)
    changed = 0
    with _changing(folder) as entries:
        for key in captions.keys() & entries.keys():
            dropped = captions[key]
            kept = [] if dropped is None else [text for text in entries[key].captions if text not in dropped]
            changed += len(kept) < len(entries[key].captions)
            entries[key] = replace(entries[key], captions=kept)
            if not kept:
                del entries[key]
    return changed


def clear(folder: Path) -> None:
    """Forget everything, even entries that can no longer be read."""
    _check_changeable(folder)
    read_manifest(folder)
    with FileLock(folder / LOCK):
        (folder / FILE).unlink(missing_ok=True)


def taught(folder: Path) -> list[TaughtImage]:
    """The images that a model was taught; none if it is yet to be made."""
    if _is_vacant(folder):
        return []
    read_manifest(folder)
    return read_entries(folder)


def learnt_names(folder: Path) -> list[tuple[str, list[str], int]]:
    """Each of the user's words, the model's words that it replaces, and how many images show it."""
    entries = taught(folder)
    names = learn_names(entries, TrainedModel.load(folder).vocabulary) if entries else []
    return [(n.spelling, list(map(" ".join, n.replaces)), len(n.examples)) for n in names if n.replaces]


def _entries(model: Pipeline, items: Sequence[Item], source: str) -> Iterator[TaughtImage | str]:
    """An entry for each item, or what is wrong with it."""
    seen = zip(items, model.see(items), strict=True)
    while batch := list(islice(seen, AT_ONCE)):
        good: list[tuple[Item, Features]] = []
        for item, image in batch:
            if isinstance(image, CapmendError):
                yield f"{item.file_name}: {image}"
            elif max(map(len, item.captions)) > MAX_CAPTION:
                yield f"{item.file_name}: a caption is over the limit of {MAX_CAPTION:,} characters"
            else:
                good.append((item, image))
        if good:
            images = [image for _, image in good]
            expected = expectations(model.generator.first.recaller, images)
            for (item, image), said, words in zip(good, model.caption(images), expected, strict=True):
                yield TaughtImage(
                    image.key, image.pooled, item.file_name, source, item.captions, said.caption, words
                )


def _check_changeable(folder: Path) -> None:
    if model_folder(folder).resolve().is_relative_to(STARTER.resolve()):
        raise CapmendError(
            "the starter model never changes; name a new folder, and it is made from the starter"
        )


def _is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def _created(folder: Path, entries: Sequence[TaughtImage]) -> bool:
    """Make `folder` in one step, from the starter and `entries`. False if someone else was quicker."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".capmend-", dir=folder.parent) as temporary:
        copy = Path(temporary, "model")
        for path in filter(Path.is_file, STARTER.rglob("*")):  # not copytree: an install may be read-only
            target = copy / path.relative_to(STARTER)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        write_entries(copy, entries, read_manifest(copy).fingerprint)
        try:
            with suppress(FileNotFoundError):
                folder.rmdir()
            copy.rename(folder)
        except OSError:
            if _is_vacant(folder):
                raise
            return False
    return True


@contextmanager
def _changing(folder: Path) -> Iterator[dict[str, TaughtImage]]:
    """The entries by content key. They are written back unless the block fails."""
    fingerprint = read_manifest(folder).fingerprint
    with FileLock(folder / LOCK):
        entries = {entry.key: entry for entry in read_entries(folder, fingerprint)}
        yield entries
        write_entries(folder, list(entries.values()), fingerprint)


def _find(target: str, entries: Sequence[TaughtImage], folder: Path) -> set[str]:
    path = Path(target)
    sources = (target, str(path.resolve()))
    keys = {entry.key for entry in entries if entry.source in sources}
    if not keys and path.exists():
        keys = _contents(path) & {entry.key for entry in entries}
    if not keys:
        named = [entry for entry in entries if entry.name == target]
        named = named or [entry for entry in entries if PurePath(entry.name).name == target]
        if len(named) > 1:
            raise CapmendError(f"{len(named)} entries are called {target}; give the image's path instead")
        keys = {entry.key for entry in named}
    if not keys:
        raise CapmendError(f"{folder} was not taught {target}; `capmend memory list` shows what it was")
    return keys


def _contents(path: Path) -> set[str]:
    """The content keys of an image file, or of a data set's images."""
    keys = {content_key(path.read_bytes())} if path.is_file() else set()
    with suppress(CapmendError):  # an image is no data set
        keys |= {content_key(item.image.read_bytes()) for item in read_captions(path).items() if item.image}
    return keys
