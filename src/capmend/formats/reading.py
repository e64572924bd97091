"""Reading captions from whatever the user points at."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import sidecars
from capmend.formats.caption_files import JSON_FORMATS, read_file
from capmend.formats.discovery import METADATA, is_image, split_suffix
from capmend.formats.joining import split_by_folder
from capmend.formats.locating import locate_images
from capmend.formats.records import Dataset, ReadOptions

INPUT_FORMATS = (
    *sidecars.KINDS,
    "imagefolder",
    "csv",
    "tsv",
    "jsonl",
    *JSON_FORMATS,
    "flickr8k",
    "webdataset",
    "parquet",
    "images",
)
_DEFAULTS = ReadOptions()


def read_captions(path: Path, options: ReadOptions = _DEFAULTS) -> Dataset:
    """Read a caption file, a data set's folder, a folder of images or one image."""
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
    if not dataset.rows:
        raise CapmendError(next(iter(dataset.problems), f"{path} holds no captions"))
    if options.find_images:
        _note_leaks(dataset)
    return dataset


def read_images(path: Path, options: ReadOptions = _DEFAULTS) -> Dataset:
    """As `read_captions`, for a command that needs no captions: a folder's unreadable ones don't stop it."""
    try:
        return read_captions(path, options)
    except CapmendError as error:
        if options.format or not (path.is_dir() or is_image(path.name)):
            raise
        try:
            return read_captions(path, replace(options, format="images"))
        except CapmendError:
            raise error from None


def _read_one(path: Path, options: ReadOptions) -> Dataset:
    kinds = tuple(kind for kind in sidecars.KINDS if options.format in (None, kind))
    stem, suffix = split_suffix(path.name)
    if is_image(path.name):
        beside = [sidecars.path_for(path, kind) for kind in kinds]
        names = [path.name, *(sidecar.name for sidecar in beside if sidecar.exists())]
        return replace(sidecars.read(path.parent, names, kinds), path=path)
    if suffix[1:] in kinds:
        siblings = sorted(other.name for other in path.parent.iterdir() if other.name.startswith(stem))
        images = [name for name in siblings if is_image(name) and stem in (name, split_suffix(name)[0])]
        if images or options.format or suffix != ".txt":
            dataset = replace(sidecars.read(path.parent, [*images, path.name], (suffix[1:],)), path=path)
            if options.images and options.find_images:
                sidecars.find_images_elsewhere(dataset, options.images)
            return dataset
    if options.format in ("images", *sidecars.KINDS):
        raise CapmendError(f"--format {options.format} reads a folder, and {path} is a file")

    dataset = replace(read_file(path, options), caption_file=path)
    if path.name.lower() in METADATA:
        dataset.format = "imagefolder"
        split_by_folder(dataset.rows)
    if options.find_images and dataset.format != "webdataset":
        locate_images(dataset, options.images)
    return dataset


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
