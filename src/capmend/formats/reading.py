"""Reading captions from whatever the user points at."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats.caption_files import JSON_FORMATS, read_file
from capmend.formats.discovery import (
    METADATA,
    PAGE_FORMATS,
    PAGE_SUFFIXES,
    LeftOut,
    is_excluded,
    is_image,
    split_suffix,
    why_unread,
)
from capmend.formats.joining import split_by_folder
from capmend.formats.locating import locate_images
from capmend.formats.photos.sidecars import JSON, KINDS, PHOTO_FORMATS, Album
from capmend.formats.records import Dataset, ReadOptions, counted

INPUT_FORMATS = (
    *PHOTO_FORMATS,
    *PAGE_FORMATS,
    *("imagefolder", "csv", "tsv", "xlsx", "jsonl", *JSON_FORMATS, "flickr8k", "webdataset", "parquet"),
)
_DEFAULTS = ReadOptions()


def read_captions(path: Path, options: ReadOptions = _DEFAULTS) -> Dataset:
    """Read a caption file, a page, an image, or a folder of any of these.

    An image whose sidecar cannot be read is among the problems, and not among the rows without a caption.
    """
    dataset = _read(path, options)
    if dataset.rows and all(row.unread for row in dataset.rows):
        raise CapmendError(dataset.problems[0] + " (nor can the others be read)" * (len(dataset.rows) > 1))
    dataset.rows = [row for row in dataset.rows if not row.unread]
    return dataset


def _read(path: Path, options: ReadOptions) -> Dataset:
    if options.format is not None:
        options = replace(options, format=options.format.lower().lstrip("."))
        if options.format not in INPUT_FORMATS:
            raise CapmendError(f"unknown format {options.format!r}: use one of {', '.join(INPUT_FORMATS)}")
    if options.images and not options.images.is_dir():
        raise CapmendError(f"--images {options.images}: no such folder")
    if not path.exists():
        raise CapmendError(f"{path}: no such file or folder")
    if not path.is_dir() and not path.is_file():
        raise CapmendError(f"{path} is not a regular file: save it to one first")
    with no_garbage_collection():
        if path.is_dir():
            from capmend.formats.folders import read_folder

            dataset = read_folder(path, options)
        else:
            dataset = _read_one(path, options)
    dataset.options = options
    if options.exclude:
        _exclude(dataset, options.exclude)
    if not dataset.rows and (dataset.format not in PAGE_FORMATS or (dataset.problems and path.is_file())):
        raise CapmendError(next(iter(dataset.problems), f"{path} holds no captions"))
    if options.find_images:
        _note_leaks(dataset)
    return dataset


def read_images(path: Path, options: ReadOptions = _DEFAULTS) -> Dataset:
    """As `read_captions`, for a command that needs no captions: a folder's unreadable ones don't stop it."""
    try:
        return _read(path, options)
    except CapmendError as error:
        if options.format or not (path.is_dir() or is_image(path.name)):
            raise
        try:
            return _read(path, replace(options, format="images"))
        except CapmendError:
            raise error from None


def _read_one(path: Path, options: ReadOptions) -> Dataset:
    stem, suffix = split_suffix(path.name)
    if why := why_unread(path.name):
        raise CapmendError(f"{path} and its like are not read, as {why}")
    if options.format in PAGE_FORMATS or (suffix in PAGE_SUFFIXES and not options.format):
        from capmend.formats.pages import reading as pages

        return replace(pages.read(path.parent, [path.name], options), path=path, caption_file=path)
    kind = JSON if suffix == ".json" else suffix[1:]
    if (is_image(path.name) or kind in (*KINDS, JSON)) and options.format in (None, *PHOTO_FORMATS):
        album = Album.of(path.parent)
        images = sorted(
            name for name in album.names if is_image(name) and stem in (name, split_suffix(name)[0])
        )
        if is_image(path.name) or images or options.format or kind not in ("txt", JSON):
            from capmend.formats.photos import reading as photos

            kinds = photos.kinds_for(options.format)
            if is_image(path.name):
                return replace(photos.read(album, [path.name], options, kinds), path=path)
            if kind in kinds:
                names = LeftOut().sift([*images, path.name])
                dataset = photos.read(Album(path.parent, names), names, options, [kind])
                if kind != JSON or dataset.format == JSON:  # else it is a table with an image's name
                    return replace(dataset, path=path)
    if options.format in PHOTO_FORMATS:
        raise CapmendError(f"--format {options.format} reads a folder, and {path} is a file")

    dataset = replace(read_file(path, options), caption_file=path)
    if path.name.lower() in METADATA:
        dataset.format = "imagefolder"
        split_by_folder(dataset.rows)
    if options.find_images and dataset.format != "webdataset":
        locate_images(dataset, options.images)
    return dataset


def _exclude(dataset: Dataset, patterns: tuple[str, ...]) -> None:
    """A table or a page may name what the walk of a folder has left out."""
    names = dict.fromkeys(row.file_name for row in dataset.rows)
    if excluded := {name: None for name in names if is_excluded(name, patterns)}:
        dataset.rows = [row for row in dataset.rows if row.file_name not in excluded]
        dataset.notes.append(counted("images whose rows are excluded", list(excluded)))
        if not dataset.rows and dataset.format not in PAGE_FORMATS:
            raise CapmendError(f"--exclude leaves nothing of {dataset.path}")


def _note_leaks(dataset: Dataset) -> None:
    """Name each image that is listed in two splits. Grouping rows by image would hide it."""
    first: dict[str, str] = {}
    for name, split in dict.fromkeys((row.file_name, row.split) for row in dataset.rows):
        if split and first.setdefault(name, split) != split:
            dataset.problems.append(f"{name} leaks between splits: listed in {first[name]} and {split}")


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Rows hold no cycles, and looking for them among a million new objects takes longer than parsing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
