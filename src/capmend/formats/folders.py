"""Recognising what a folder holds: sidecars, imagefolder metadata, shards, a caption file, or bare images."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import sidecars
from capmend.formats.authorship import is_own_output
from capmend.formats.caption_files import JSON_FORMATS, SUFFIXES, read_file
from capmend.formats.discovery import is_image, split_suffix, walk
from capmend.formats.locating import locate_images
from capmend.formats.records import Dataset, ReadOptions, Row, SplitName, split_name

METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_SOUNDS_LIKE_CAPTIONS = re.compile(r"caption|dataset|results|token|annotations\.", re.IGNORECASE)
_BESIDE_CAPTIONS = re.compile(
    r"instances_|person_keypoints_|panoptic_|stuff_|lemma|(expert|crowdflower)ann", re.IGNORECASE
)


def read_folder(folder: Path, options: ReadOptions) -> Dataset:
    problems: list[str] = []
    names = walk(folder, problems)
    images = list(filter(is_image, names))
    notes: list[str] = []
    candidates = (
        []
        if options.format in ("images", *sidecars.KINDS)
        else _caption_files(folder, names, images, options, notes)
    )

    if options.format in (None, "images", *sidecars.KINDS) and (images or not candidates):
        kinds = tuple(kind for kind in sidecars.KINDS if options.format in (None, kind))
        tables = {dataset.path.relative_to(folder).as_posix() for dataset in candidates}
        beside = sidecars.read(folder, [name for name in names if name not in tables], kinds)
        if options.images and options.find_images:
            locate_images(beside, options.images)
        _assign_splits([([row], row.file_name.partition("/")[0]) for row in beside.rows], whole_name=True)
        if beside.format != "images" or not candidates:
            candidates.append(beside)
    if not candidates:
        raise CapmendError(f"{folder} holds no {options.format} captions")

    dataset = _choose(folder, candidates)
    if options.find_images and not options.images:
        named = {row.image for row in dataset.rows}
        splits = {Path(row.file_name).parts[0]: row.split for row in dataset.rows if "/" in row.file_name}
        dataset.rows += _without_captions(
            folder, [n for n in images if folder / n not in named], dataset, splits
        )
    dataset.problems[:0] = problems
    dataset.notes += notes
    if not dataset.rows:
        raise CapmendError(next(iter(dataset.problems + notes), f"{folder} holds no images and no captions"))
    return dataset


def _without_captions(
    folder: Path, names: list[str], dataset: Dataset, splits: dict[str, SplitName | None]
) -> list[Row]:
    """Rows for the images that the captions don't mention, named as the others are."""
    located = next((row for row in dataset.rows if isinstance(row.image, Path)), None) if names else None
    prefix = ""
    if located and Path(str(located.image)).is_relative_to(folder):
        relative = Path(str(located.image)).relative_to(folder).as_posix()
        prefix = (
            relative.removesuffix(located.file_name) if relative.endswith("/" + located.file_name) else ""
        )
    taken = {row.file_name for row in dataset.rows}
    rows = []
    for name in names:
        short, top = name.removeprefix(prefix), name.partition("/")[0]
        split = splits.get(top) if split_name(top) else None
        rows.append(Row(name if short in taken else short, None, folder / name, split=split))
    return rows


def _caption_files(
    folder: Path, names: list[str], images: list[str], options: ReadOptions, notes: list[str]
) -> list[Dataset]:
    """Each reading of the folder's caption files. Files that are parts of one whole give one reading."""
    candidates = []
    metadata = [name for name in names if name.rpartition("/")[2].lower() in METADATA]
    if options.format in (None, "imagefolder"):
        for kind in METADATA:
            if parts := [name for name in metadata if name.lower().endswith(kind)]:
                dataset = _join(folder, [_read(folder, name, options) for name in parts], relative=True)
                candidates.append(replace(dataset, format="imagefolder"))

    for suffix in (".tar", ".parquet"):  # beside tar shards, Parquet files only repeat their captions
        shards = [name for name in names if name.lower().endswith(suffix) and name not in metadata]
        if shards and (options.format == SUFFIXES[suffix] or not (options.format or images)):
            failures: list[str] = []
            if not (readable := _read_each(folder, shards, options, failures)):
                raise CapmendError(failures[0])
            dataset = _join(folder, readable)
            dataset.problems += failures
            return [dataset]

    stems = {stem for image in images for stem in (image, split_suffix(image)[0])}
    files = [
        name
        for name in names
        if name.count("/") <= 1
        and name not in metadata
        and split_suffix(name)[0] not in stems
        and _may_hold_captions(name, options)
    ]
    likely = [name for name in files if _SOUNDS_LIKE_CAPTIONS.search(name.rpartition("/")[2])]
    passed_over: list[str] = []
    tables = _read_each(folder, likely, options, passed_over)
    if passed_over and not tables and not candidates:
        raise CapmendError(passed_over[0])
    if all(is_own_output(table.path) for table in tables) and not candidates:
        tables += _read_each(folder, [name for name in files if name not in likely], options, passed_over)
    notes += [f"passed over: {line}" for line in passed_over]
    splits = [_split_in(table.path.relative_to(folder).as_posix()) for table in tables]
    if len(tables) > 1 and all(splits) and len(set(splits)) == len(splits):
        tables = [_join(folder, tables)]
    return candidates + tables


def _may_hold_captions(name: str, options: ReadOptions) -> bool:
    base_name = name.rpartition("/")[2]
    format = SUFFIXES.get(split_suffix(name)[1])
    if _BESIDE_CAPTIONS.search(base_name) or format == "webdataset":
        return False
    if split_suffix(name)[1] == ".txt":
        return options.format in (None, "csv", "tsv", "flickr8k") and bool(
            re.search("captions|token", base_name, re.IGNORECASE)
        )
    return format is not None and (
        options.format in (None, format) or (format == "json" and options.format in JSON_FORMATS)
    )


def _read(folder: Path, name: str, options: ReadOptions) -> Dataset:
    dataset = read_file(folder / name, options)
    if options.find_images and dataset.format != "webdataset":
        is_metadata = dataset.path.name.lower() in METADATA
        locate_images(dataset, options.images, None if is_metadata else folder)
    return dataset


def _read_each(
    folder: Path, names: Iterable[str], options: ReadOptions, failures: list[str]
) -> list[Dataset]:
    datasets = []
    for name in names:
        try:
            datasets.append(_read(folder, name, options))
        except (CapmendError, OSError) as error:
            failures.append(str(error))
    return datasets


def _join(folder: Path, parts: list[Dataset], *, relative: bool = False) -> Dataset:
    """One data set from its files. With `relative`, their file names count from where each file lies."""
    places = [part.path.relative_to(folder) for part in parts]
    images = {
        (row.file_name, str(getattr(row.image, "archive", getattr(row.image, "path", row.image))))
        for part in parts
        for row in part.rows
    }
    clash = len({name for name, _ in images}) < len(images)
    for part, place in zip(parts, places, strict=True):
        prefix = place.parent if relative else place.with_suffix("") if clash else Path()
        for row in part.rows if prefix.parts else ():
            row.file_name = f"{prefix.as_posix()}/{row.file_name}"
    rows = [row for part in parts for row in part.rows]
    if len(parts) > 1 or relative:
        _assign_splits([(part.rows, place.as_posix()) for part, place in zip(parts, places, strict=True)])
    if relative:
        _assign_splits([([row], row.file_name.partition("/")[0]) for row in rows], whole_name=True)
    return Dataset(
        parts[0].path if len(parts) == 1 and places[0].parent == Path() else folder,
        parts[0].format,
        rows,
        [line for part in parts for line in part.problems],
        list(dict.fromkeys(line for part in parts for line in part.notes)),
        parts[0].caption_column,
    )


def _split_in(place: str) -> SplitName | None:
    """The split named in a path such as `annotations/captions_val2017.json`."""
    return next(filter(None, map(split_name, re.findall("[a-z]+", place.lower()))), None)


def _assign_splits(groups: list[tuple[list[Row], str]], *, whole_name: bool = False) -> None:
    """Take splits from the names of files or folders, but only if every one of them names a split."""
    splits = [split_name(place) if whole_name else _split_in(place) for _, place in groups]
    for (rows, _), split in zip(groups, splits, strict=True) if all(splits) else ():
        for row in rows:
            row.split = row.split or split


def _choose(folder: Path, candidates: list[Dataset]) -> Dataset:
    """The one reading. Output that capmend left in the folder gives way to the user's own captions."""
    if len(candidates) > 1:
        candidates = [one for one in candidates if not is_own_output(one.path)] or candidates
    if len(candidates) > 1:
        pairs = [
            {(row.image or row.file_name, row.caption) for row in one.rows if row.caption}
            for one in candidates
        ]
        fullest = max(pairs, key=len)
        if not all(some <= fullest for some in pairs):
            places = ", ".join(
                f"--format {one.format.partition('+')[0]}" if one.path == folder else one.path.name
                for one in candidates
            )
            raise CapmendError(
                f"{folder} holds different captions in several places ({places}): "
                f"name the file, or choose with --format"
            )
        candidates = [candidates[pairs.index(fullest)]]
    dataset = candidates[0]
    if dataset.path != folder:
        dataset.notes.insert(0, f"captions read from {dataset.path.relative_to(folder)}")
    return replace(dataset, path=folder, caption_file=None if dataset.path == folder else dataset.path)
