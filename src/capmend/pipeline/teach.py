"""`capmend memory`: changing what a model has been taught."""

import shutil
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from pathlib import Path, PurePath

from filelock import FileLock

from capmend.drafting.rewriting import AT_ONCE
from capmend.errors import CapmendError
from capmend.formats import Item, read_captions
from capmend.formats.limits import MAX_CAPTION
from capmend.pipeline.core import Captions, Images, Pipeline, load, paired, several
from capmend.storage.model_folder import STARTER, TrainedModel, model_folder, read_manifest
from capmend.support.files import AnyPath
from capmend.support.progress import Meter
from capmend.teaching.entries import FILE, Declared, TaughtImage, read_entries, write_entries
from capmend.teaching.lessons import Lesson, lessons
from capmend.teaching.taught import Taught, expectations
from capmend.teaching.wording import places
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features, content_key

LOCK = ".taught.lock"
Words = str | Iterable[str]


@dataclass(frozen=True)
class Added:
    added: int  # images, those that replaced an entry included
    replaced: int
    total: int
    problems: list[str]  # one line for each image that was left out
    lessons: list[Lesson] = field(default_factory=list)  # what became of these images' names and new words


def teach(
    model: AnyPath,
    images: Images,
    captions: Captions | None = None,
    *,
    names: Words = (),
    kinds: Words = (),
    counter_to: Words = (),
    device: str = "auto",
    encoder: AnyPath | None = None,
    features: AnyPath | None = None,
) -> Added:
    """Add images to what the model in a folder recalls, as `capmend memory add` does. Then `load` it.

    `names` belong to one individual each, and `kinds` are words for a kind. Each is "WORD", or "WORD=OLD"
    with the word that it replaces. The images are counter-examples to the words in `counter_to`.
    With any of the three, images need no captions.
    """
    images = several(images)
    images, texts = paired(images, [None] * len(images) if captions is None else captions)
    items = [
        Item(str(image) if isinstance(image, str | PathLike) else f"image {i}", [text], image, None, None)  # type: ignore[arg-type]
        for i, (image, text) in enumerate(zip(images, texts, strict=True))
    ]
    return add(
        Path(model),
        items,
        source="Python",
        names=names,
        kinds=kinds,
        counter_to=counter_to,
        device=device,
        encoder=None if encoder is None else str(encoder),
        features=None if features is None else Path(features),
    )


def add(
    folder: Path,
    items: Sequence[Item],
    *,
    source: str,
    names: Words = (),
    kinds: Words = (),
    counter_to: Words = (),
    device: str = "auto",
    encoder: str | None = None,
    features: Path | None = None,
    progress: bool = False,
) -> Added:
    """Teach the model in `folder`, which is made from the starter if it does not exist.

    An image that is already there gets the new captions in place of its old ones.
    """
    _check_changeable(folder)
    declared = [*_declared(names, individual=True), *_declared(kinds, individual=False)]
    denied = [each.spelling for each in _declared(counter_to, individual=False)]
    items = [replace(item, captions=list(filter(tokenize, item.captions))) for item in items]
    items = [item for item in items if item.captions or declared or denied]
    if not items:
        raise CapmendError(f"{source} has no captions to add; without them, give --name, --kind or --not")
    _check_words(folder, items, declared, denied)
    model = load(
        STARTER if _is_vacant(folder) else folder,
        device=device,
        encoder=encoder,
        features=features,
        quick=True,
    )
    new: dict[str, TaughtImage] = {}
    problems = []
    with Meter("encoding", len(items), shown=progress) as meter:
        for entry in _entries(model.untaught(), items, source):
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

    entries = {key: _marked(entry, None, declared, denied) for key, entry in new.items()}
    replaced = 0
    if not (_is_vacant(folder) and _created(folder, list(entries.values()))):
        with _changing(folder) as entries:
            replaced = len(entries.keys() & new.keys())
            for key, entry in new.items():
                entries[key] = _marked(entry, entries.get(key), declared, denied)
            _redeclare(entries, declared)
    learnt = lessons(Taught(list(entries.values()), model.parts.base.first.recaller), new.keys())
    return Added(len(new), replaced, len(entries), problems, learnt)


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


def learnt_names(folder: Path) -> list[Lesson]:
    """Each of the user's words that a model has learnt."""
    entries = taught(folder)
    found = lessons(Taught(entries, TrainedModel.load(folder).recaller)) if entries else []
    return [lesson for lesson in found if lesson.learnt]


def _declared(words: Words, *, individual: bool) -> Iterator[Declared]:
    for text in [words] if isinstance(words, str) else words:
        spelling, equals, stand_in = (part.strip() for part in text.partition("="))
        if not tokenize(spelling) or (equals and tokenize(stand_in) in ([], tokenize(spelling))):
            raise CapmendError(f"{text!r} is neither a word nor WORD=OLD, as in Rex=dog")
        yield Declared(spelling, individual, stand_in)


def _holds(captions: Iterable[str], spelling: str) -> bool:
    return any(places(tuple(tokenize(spelling)), tokenize(text)) for text in captions)


def _check_words(
    folder: Path, items: Sequence[Item], declared: Sequence[Declared], denied: Sequence[str]
) -> None:
    """Before any image is encoded."""
    spellings = [*(each.spelling for each in declared), *denied]
    words = [tokenize(spelling) for spelling in spellings]
    if twice := [spelling for i, spelling in enumerate(spellings) if words[i] in words[:i]]:
        raise CapmendError(f'"{twice[0]}" is given twice; a word is a name, a kind or neither')
    captions = [text for item in items for text in item.captions]
    for each in declared:
        if all(item.captions for item in items) and not _holds(captions, each.spelling):
            raise CapmendError(f'none of the captions has "{each.spelling}"')
    for spelling in denied:
        if not any(entry.has(spelling) for entry in taught(folder)):
            raise CapmendError(f'{folder} was not taught "{spelling}"; add its examples first')


def _marked(
    entry: TaughtImage, old: TaughtImage | None, declared: Sequence[Declared], denied: Sequence[str]
) -> TaughtImage:
    """With what is said of it now, and as much of what was said before as that leaves standing."""
    refuted = {tuple(tokenize(spelling)) for spelling in denied}
    shown = [each for each in declared if not entry.captions or _holds(entry.captions, each.spelling)]
    if old:
        affirmed = [*entry.captions, *(each.spelling for each in shown)]
        denied = [*(spelling for spelling in old.denied if not _holds(affirmed, spelling)), *denied]
        kept = [each for each in old.declared if not entry.captions or _holds(entry.captions, each.spelling)]
        shown = [*kept, *shown]
        if not entry.captions:
            captions = [text for text in old.captions if not any(_holds([text], word) for word in denied)]
            entry = replace(entry, captions=captions, source=old.source if captions else entry.source)
    latest = {each.words: each for each in shown if each.words not in refuted}
    return replace(entry, declared=list(latest.values()), denied=list(dict.fromkeys(denied)))


def _redeclare(entries: dict[str, TaughtImage], declared: Sequence[Declared]) -> None:
    """A word has one meaning, the latest."""
    latest = {each.words: each for each in declared}
    for key, entry in entries.items():
        entries[key] = replace(entry, declared=[latest.get(each.words, each) for each in entry.declared])


def _entries(model: Pipeline, items: Sequence[Item], source: str) -> Iterator[TaughtImage | str]:
    """An entry for each item, or what is wrong with it."""
    seen = zip(items, model.see(items), strict=True)
    while batch := list(islice(seen, AT_ONCE)):
        good: list[tuple[Item, Features]] = []
        for item, image in batch:
            if isinstance(image, CapmendError):
                yield f"{item.file_name}: {image}"
            elif max(map(len, item.captions), default=0) > MAX_CAPTION:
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
