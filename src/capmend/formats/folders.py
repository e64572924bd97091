"""Recognising what a folder holds: sidecars, imagefolder metadata, shards, a caption file or bare images."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import sidecars
from capmend.formats.authorship import is_own_output
from capmend.formats.caption_files import JSON_FORMATS, SUFFIXES, read_file
from capmend.formats.discovery import METADATA, is_image, split_suffix, walk
from capmend.formats.joining import join, split_by_folder, split_in
from capmend.formats.locating import locate_images
from capmend.formats.records import Dataset, ReadOptions, Row

_SOUNDS_LIKE_CAPTIONS = re.compile(r"caption|dataset|results|token|annotations\.")
_SHIPPED_WITH_CAPTIONS = re.compile(r"instances_|person_keypoints_|panoptic_|stuff_|lemma")  # COCO, Flickr8k


def read_folder(folder: Path, options: ReadOptions) -> Dataset:
    listing = _Listing(folder, options)
    dataset = _choose(folder, listing.readings())
    if options.find_images and not options.images:
        dataset.rows += _without_captions(folder, listing.images, dataset.rows)
    split_by_folder(dataset.rows)
    dataset.problems[:0] = listing.problems
    dataset.notes += listing.notes
    if not dataset.rows:
        causes = dataset.problems + listing.notes
        raise CapmendError(causes[0] if causes else f"{folder} holds no images and no captions")
    return dataset


class _Listing:
    """A folder's files, and each way in which they can be read."""

    def __init__(self, folder: Path, options: ReadOptions) -> None:
        self.folder, self.options = folder, options
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.names = walk(folder, self.problems)
        self.images = list(filter(is_image, self.names))
        self.metadata = [name for name in self.names if name.rpartition("/")[2].lower() in METADATA]

    def readings(self) -> list[Dataset]:
        if self.options.format in ("images", *sidecars.KINDS):
            return [self._sidecars(self.names)]
        if shards := self._shards():
            return [shards]
        readings = self._imagefolders()
        readings += self._tables(alone=not readings)
        if self.options.format is None and (self.images or not readings):
            tables = {reading.path.relative_to(self.folder).as_posix() for reading in readings}
            beside = self._sidecars([name for name in self.names if name not in tables])
            if beside.format != "images" or not readings:
                readings.append(beside)
        if not readings:
            raise CapmendError(f"{self.folder} holds no {self.options.format} captions")
        return readings

    def _sidecars(self, names: list[str]) -> Dataset:
        kinds = tuple(kind for kind in sidecars.KINDS if self.options.format in (None, kind))
        dataset = sidecars.read(self.folder, names, kinds)
        if self.options.images and self.options.find_images:
            sidecars.find_images_elsewhere(dataset, self.options.images)
        return dataset

    def _shards(self) -> Dataset | None:
        for suffix in (".tar", ".parquet"):  # beside tar shards, Parquet files only repeat their captions
            names = [
                name for name in self.names if name.lower().endswith(suffix) and name not in self.metadata
            ]
            if names and (
                self.options.format == SUFFIXES[suffix] or not (self.options.format or self.images)
            ):
                shards, failures = self._read_each(names)
                if not shards:
                    raise CapmendError(failures[0])
                self.problems += failures
                return join(self.folder, _users_own(shards))
        return None

    def _imagefolders(self) -> list[Dataset]:
        if self.options.format not in (None, "imagefolder"):
            return []
        groups = [self.metadata]
        if len({name.rpartition("/")[0] for name in self.metadata}) < len(
            self.metadata
        ):  # rivals in a folder
            groups = [[name for name in self.metadata if name.lower().endswith(kind)] for kind in METADATA]
        joined = (join(self.folder, list(map(self._read, group)), relative=True) for group in groups if group)
        return [replace(dataset, format="imagefolder") for dataset in joined]

    def _tables(self, *, alone: bool) -> list[Dataset]:
        """Caption files at the top or one folder down. Those with a telling name come first."""
        beside_images = {stem for image in self.images for stem in (image, split_suffix(image)[0])}
        names = [
            name
            for name in self.names
            if name.count("/") <= 1
            and split_suffix(name)[0] not in beside_images
            and self._may_be_table(name)
        ]
        likely = [name for name in names if _SOUNDS_LIKE_CAPTIONS.search(name.rpartition("/")[2].lower())]
        tables, failures = self._read_each(likely)
        if alone and failures and not tables:
            raise CapmendError(failures[0])
        if alone and all(is_own_output(table.path) for table in tables):
            others, more_failures = self._read_each(name for name in names if name not in likely)
            failures += more_failures
            for table in others:
                if self.images and self.options.find_images and not any(row.image for row in table.rows):
                    failures.append(f"{table.path} names none of the images")
                else:
                    tables.append(table)
        self.notes += [f"passed over: {line}" for line in failures]
        tables = _users_own(tables)
        splits = [split_in(table.path.relative_to(self.folder)) for table in tables]
        if len(tables) > 1 and all(splits) and len(set(splits)) == len(splits):
            return [join(self.folder, tables)]
        return tables

    def _may_be_table(self, name: str) -> bool:
        base_name, wanted = name.rpartition("/")[2].lower(), self.options.format
        if base_name in METADATA or base_name.endswith(".tar") or _SHIPPED_WITH_CAPTIONS.search(base_name):
            return False
        if base_name.endswith(".txt"):
            return wanted in (None, "csv", "tsv", "flickr8k") and bool(re.search("captions|token", base_name))
        format = SUFFIXES.get(split_suffix(name)[1])
        return bool(format) and (wanted in (None, format) or (format == "json" and wanted in JSON_FORMATS))

    def _read(self, name: str) -> Dataset:
        dataset = read_file(self.folder / name, self.options)
        if self.options.find_images and dataset.format != "webdataset":
            locate_images(dataset, self.options.images, None if name in self.metadata else self.folder)
        return dataset

    def _read_each(self, names: Iterable[str]) -> tuple[list[Dataset], list[str]]:
        datasets, failures = [], []
        for name in names:
            try:
                datasets.append(self._read(name))
            except (CapmendError, OSError) as error:
                failures.append(str(error))
        return datasets, failures


def _users_own(readings: list[Dataset]) -> list[Dataset]:
    """Output that capmend left here gives way to anything else, so a repeated command reads the same."""
    if len(readings) < 2:
        return readings
    return [reading for reading in readings if not is_own_output(reading.path)] or readings


def _choose(folder: Path, readings: list[Dataset]) -> Dataset:
    """The one reading, or the one that holds all the others' captions."""
    dataset, *others = readings = _users_own(readings)
    if others:
        captions = [
            {(row.image or row.file_name, row.caption) for row in one.rows if row.caption} for one in readings
        ]
        fullest = max(captions, key=len)
        if not all(some <= fullest for some in captions):
            places = [
                f"--format {one.format.partition('+')[0]}" if one.path == folder else one.path.name
                for one in readings
            ]
            raise CapmendError(
                f"{folder} holds different captions in several places ({', '.join(places)}): "
                "name the file, or choose with --format"
            )
        dataset = readings[captions.index(fullest)]
    if dataset.path == folder:
        return dataset
    dataset.notes.insert(0, f"captions read from {dataset.path.relative_to(folder)}")
    return replace(dataset, path=folder, caption_file=dataset.path)


def _without_captions(folder: Path, images: list[str], rows: list[Row]) -> list[Row]:
    """Rows for the images that no caption mentions. Like the others, their names may omit `images/`."""
    located = {str(row.image): row.file_name for row in rows if isinstance(row.image, Path)}
    named = {image: located.get(str(folder / image)) for image in images}
    image, name = next(((image, name) for image, name in named.items() if name), ("", ""))
    prefix = image.removesuffix(name) if image.endswith(f"/{name}") else ""
    taken = {row.file_name for row in rows}
    return [
        Row(
            image if image.removeprefix(prefix) in taken else image.removeprefix(prefix), None, folder / image
        )
        for image, name in named.items()
        if name is None
    ]
