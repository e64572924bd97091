"""`capmend memory`: changing what a model has been taught."""

import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from pathlib import Path, PurePath
from typing import Any

from filelock import FileLock

from capmend.drafting.rewriting import AT_ONCE
from capmend.errors import CapmendError
from capmend.formats import Item, read_captions
from capmend.formats.limits import MAX_CAPTION
from capmend.pipeline.model import Captions, Images, Model, load, paired, several
from capmend.storage.model_folder import STARTER, TAUGHT, copy_model, model_folder, read_manifest
from capmend.support.files import AnyPath
from capmend.support.progress import meter
from capmend.teaching.entries import TaughtImage
from capmend.teaching.glossary import Declared, Meaning
from capmend.teaching.lessons import Lesson, lessons
from capmend.teaching.memory import TaughtMemory
from capmend.teaching.taught import Taught, expectations
from capmend.teaching.wording import Phrase, phrase
from capmend.text.rules import places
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
    **opening: Any,
) -> Added:
    """Add images to what the model in a folder recalls, as `capmend memory add` does. Then `load` it.

    `names` belong to one individual each, and `kinds` are words for a kind. Each is "WORD", or "WORD=OLD"
    with the word that it replaces. The images are counter-examples to the words in `counter_to`.
    With any of the three, images need no captions. `device`, `encoder` and `features` are those of `load`.
    """
    images = list(several(images))
    images, texts = paired(images, [None] * len(images) if captions is None else captions)
    items = [
        Item(str(image) if isinstance(image, str | PathLike) else f"image {i}", [text], image, None, None)  # type: ignore[arg-type]
        for i, (image, text) in enumerate(zip(images, texts, strict=True))
    ]
    return add(
        Path(model), items, source="Python", names=names, kinds=kinds, counter_to=counter_to, **opening
    )


def add(
    folder: Path,
    items: Sequence[Item],
    *,
    source: str,
    names: Words = (),
    kinds: Words = (),
    counter_to: Words = (),
    progress: bool = False,
    **opening: Any,
) -> Added:
    """Teach the model in `folder`, which is made from the starter if it does not exist.

    An image that is already there gets the new captions in place of its old ones. `opening` goes to `load`.
    """
    _check_changeable(folder)
    declared = _declared({"individual": names, "kind": kinds, "nothing": counter_to})
    denied = [each.spelling for each in declared.values() if each.meaning == "nothing"]
    declared = {words: each for words, each in declared.items() if each.meaning != "nothing"}
    shows = [each.spelling for each in declared.values()]
    items = [replace(item, captions=list(filter(tokenize, item.captions))) for item in items]
    items = [item for item in items if item.captions or declared or denied]
    if not items:
        raise CapmendError(f"{source} has no captions to add; without them, give --name, --kind or --not")
    for word in shows:
        if all(item.captions and not _holds(item.captions, word) for item in items):
            raise CapmendError(f'none of the captions has "{word}"')
    _check_taught(folder, denied)
    model = load(STARTER if _is_vacant(folder) else folder, quick=True, **opening)
    new: dict[str, TaughtImage] = {}
    problems = []
    entries = _entries(replace(model, taught=None), items, source)
    for entry in meter("encoding", len(items), entries, shown=progress):
        if isinstance(entry, str):
            problems.append(entry)
        else:  # the same image may come under several names
            twin = new.get(entry.key, entry)
            new[entry.key] = replace(twin, captions=[*dict.fromkeys([*twin.captions, *entry.captions])])
    if not new:
        raise CapmendError(f"none of the images of {source} could be added; {problems[0]}")

    if _is_vacant(folder):
        _create(folder.resolve())
    with _changing(folder) as memory:
        replaced = len(memory.entries.keys() & new.keys())
        for key, entry in new.items():
            memory.entries[key] = _marked(entry, memory.entries.get(key, entry), shows, denied)
        memory.declared |= declared
    learnt = lessons(Taught(memory, model.base.first.recaller), new.keys())
    return Added(len(new), replaced, len(memory.entries), problems, learnt)


def correct(folder: Path, *, names: Words = (), kinds: Words = (), unlearn: Words = ()) -> None:
    """Say what taught words mean. Those in `unlearn` leave the glossary until they are declared again."""
    declared = _declared({"individual": names, "kind": kinds, "nothing": unlearn})
    _check_taught(folder, [each.spelling for each in declared.values()])
    with _changing(folder) as memory:
        memory.declared |= declared


def remove(folder: Path, targets: Sequence[str]) -> tuple[int, int]:
    """Forget images, given by name, by file or by data set. Returns how many went and how many are left."""
    with _changing(folder) as memory:
        entries = memory.entries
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
    changed = 0
    with _changing(folder) as memory:
        entries = memory.entries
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
        (folder / TAUGHT).unlink(missing_ok=True)


def taught(folder: Path) -> list[TaughtImage]:
    """The images that a model was taught; none if it is yet to be made."""
    return [] if _is_vacant(folder) else list(TaughtMemory.load(folder).entries.values())


def learnt_names(folder: Path) -> list[Lesson]:
    """A model's glossary. Individuals come first, and then the words with the most images."""
    return [] if _is_vacant(folder) else list(map(Lesson.of, TaughtMemory.load(folder).glossary))


def _declared(given: Mapping[Meaning, Words]) -> dict[Phrase, Declared]:
    declared: dict[Phrase, Declared] = {}
    for meaning, words in given.items():
        for text in [words] if isinstance(words, str) else words:
            spelling, equals, stand_in = (part.strip() for part in text.partition("="))
            if not phrase(spelling) or (equals and phrase(stand_in) in ((), phrase(spelling))):
                raise CapmendError(f"{text!r} is neither a word nor WORD=OLD, as in Rex=dog")
            if phrase(spelling) in declared:
                raise CapmendError(f'"{spelling}" is given twice; a word is a name, a kind or neither')
            declared[phrase(spelling)] = Declared(spelling, meaning, stand_in)
    return declared


def _holds(captions: Iterable[str], spelling: str) -> bool:
    return any(places(phrase(spelling), tokenize(text)) for text in captions)


def _check_taught(folder: Path, words: Iterable[str]) -> None:
    for word in words:
        if not any(entry.has(phrase(word)) for entry in taught(folder)):
            raise CapmendError(f'{folder} was not taught "{word}"; add its examples first')


def _marked(entry: TaughtImage, old: TaughtImage, shows: Sequence[str], denied: Sequence[str]) -> TaughtImage:
    """The entry with what is said of it now, and whatever was said before that this does not contradict."""
    affirmed = entry.captions or shows
    denied = [*(word for word in old.denied if not _holds(affirmed, word)), *denied]
    shows = [word for word in (*old.shows, *shows) if not entry.captions or _holds(entry.captions, word)]
    if not entry.captions:
        captions = [text for text in old.captions if not any(_holds([text], word) for word in denied)]
        entry = replace(entry, captions=captions, source=old.source if captions else entry.source)
    latest = {phrase(word): word for word in shows if phrase(word) not in map(phrase, denied)}
    return replace(entry, shows=list(latest.values()), denied=list(dict.fromkeys(denied)))


def _entries(model: Model, items: Sequence[Item], source: str) -> Iterator[TaughtImage | str]:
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


def _create(folder: Path) -> None:
    """Make `folder` from the starter in one step, unless another process is quicker."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".capmend-", dir=folder.parent) as temporary:
        copy_model(STARTER, copy := Path(temporary, "model"))
        try:
            with suppress(FileNotFoundError):
                folder.rmdir()
            copy.rename(folder)
        except OSError:
            if _is_vacant(folder):
                raise


@contextmanager
def _changing(folder: Path) -> Iterator[TaughtMemory]:
    """The model's memory, which is saved with a new glossary unless the block fails."""
    _check_changeable(folder)
    read_manifest(folder)  # so that no lock file is left in a folder of other things
    with FileLock(folder / LOCK):
        memory = TaughtMemory.load(folder)
        yield memory
        memory.save(folder)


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
