"""Recognising what a folder holds: sidecars, imagefolder metadata, shards, a caption file or bare images."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats.authorship import is_own_output
from capmend.formats.caption_files import JSON_FORMATS, SUFFIXES, read_file
from capmend.formats.discovery import (
    METADATA,
    PAGE_FORMATS,
    PAGE_SUFFIXES,
    LeftOut,
    is_image,
    split_suffix,
    walk,
)
from capmend.formats.joining import join, split_by_folder, split_in
from capmend.formats.locating import locate_images
from capmend.formats.photos import reading as photos
from capmend.formats.photos.sidecars import KINDS, PHOTO_FORMATS, Album
from capmend.formats.records import Dataset, ReadOptions, Row, counted

_SOUNDS_LIKE_CAPTIONS = re.compile(r"caption|dataset|results|token|annotations\.")
_SHIPPED_WITH_CAPTIONS = re.compile(r"instances_|person_keypoints_|panoptic_|stuff_|lemma")  # COCO, Flickr8k
_TAKEOUT_SIDECAR = re.compile(r"\.supp[a-z-]*(\(\d+\))?\.json$")
# The share of a folder's images that its pages must show, for it to be a website rather than a collection.
_SITE_SHARE, _README_SHARE = 0.1, 0.5
_HOME_PAGES = {"index.html", "index.htm", "index.md", "_index.md"}
_PAGES_UNREAD = "the pages' alt texts are not read unless you pass --format pages"


def read_folder(folder: Path, options: ReadOptions) -> Dataset:
    listing = _Listing(folder, options)
    dataset = _choose(folder, listing.readings())
    is_site = dataset.format in PAGE_FORMATS
    if is_site:
        shown = {row.image for row in dataset.rows}
        if others := [image for image in listing.images if folder / image not in shown]:
            dataset.notes.append(
                counted("images with no alt text to check, left out (--format photos takes all)", others)
            )
    elif options.find_images and not options.images and dataset.format != "conversations":
        dataset.rows += _without_captions(folder, listing.images, dataset.rows)
    if not is_site:
        split_by_folder(dataset.rows)
    dataset.problems[:0] = listing.problems
    dataset.notes += listing.notes + listing.left_out.notes()
    if not dataset.rows and not is_site:
        empty = "; ".join([f"{folder} holds no images and no captions", *dataset.notes])
        raise CapmendError(next(iter(dataset.problems), empty))
    return dataset


class _Listing:
    """A folder's files, and each way in which they can be read."""

    def __init__(self, folder: Path, options: ReadOptions) -> None:
        self.folder, self.options = folder, options
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.left_out = LeftOut(options.exclude)
        real = folder.resolve()
        ignored = {path.relative_to(real).as_posix() for path in options.ignore if path.is_relative_to(real)}
        walked = [name for name in walk(folder, self.problems, left_out=self.left_out) if name not in ignored]
        self.names = self.left_out.sift(walked)
        self.album = Album(
            folder, [*self.names, *(name for names in self.left_out.names.values() for name in names)]
        )
        self.images = list(filter(is_image, self.names))
        self.metadata = [name for name in self.names if name.rpartition("/")[2].lower() in METADATA]

    def readings(self) -> list[Dataset]:
        format = self.options.format
        if format in PHOTO_FORMATS:
            return [photos.read(self.album, self.names, self.options, photos.kinds_for(format))]
        if format in PAGE_FORMATS:
            if not (pages := self._pages()):
                raise CapmendError(f"{self.folder} holds no {format} files")
            return [pages]
        if shards := self._shards():
            return [shards]
        readings = self._imagefolders()
        site = None if format or readings else self._site()
        readings += self._tables(alone=not readings, quiet=bool(site and site.rows) or self._is_takeout())
        tables = [table for table in readings if not is_own_output(table.path)]
        if format is None and (self.images or not readings):
            read = {reading.path.relative_to(self.folder).as_posix() for reading in readings}
            names = [name for name in self.names if name not in read]
            kinds = KINDS if tables or site else photos.kinds_for(None)  # what is inside photos gives way
            beside = photos.read(self.album, names, self.options, kinds)
            if site and any(row.caption and row.image for row in beside.rows):
                self.notes += [_PAGES_UNREAD] * bool(site.rows)
                site = None
            if not site and (beside.format != "images" or not readings):
                readings.append(beside)
        if site and all(_shown(table) < _shown(site) for table in tables):
            self.notes += [f"passed over for the pages: {table.path}" for table in tables]
            return [site]
        self.notes += [_PAGES_UNREAD] * bool(site and site.rows)
        if not readings:
            raise CapmendError(f"{self.folder} holds no {format} captions")
        return readings

    def _page_names(self) -> list[str]:
        kinds = [kind for kind in PAGE_FORMATS if self.options.format in (None, "pages", kind)]
        return [name for name in self.names if PAGE_SUFFIXES.get(split_suffix(name)[1]) in kinds]

    def _pages(self) -> Dataset | None:
        if not (names := self._page_names()):
            return None
        from capmend.formats.pages import reading

        return reading.read(self.folder, names, self.options)

    def _site(self) -> Dataset | None:
        """The pages, unless they are only notes that came with a collection."""
        if not (pages := self._pages()):
            return None
        showing = {row.places[0].path.name for row in pages.rows} or self._page_names()
        if all("readme" in name.lower() for name in showing):
            needed = max(len(self.images) * _README_SHARE, 1)
        else:
            needed = min(len(self.images) * _SITE_SHARE, 1 if _HOME_PAGES & self.album.names else math.inf)
        is_site = _shown(pages) >= needed
        self.notes += [_PAGES_UNREAD] * bool(not is_site and (pages.rows or pages.problems))
        return pages if is_site else None

    def _is_takeout(self) -> bool:
        """Google Takeout has JSON for albums and videos too, and none of it is a table."""
        reader = photos.PhotoReader(self.album, ["takeout"])
        image = next((image for image in self.images if self.album.sidecars(image, "takeout")), None)
        return bool(image and any(reader.places(image)))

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
        folders = {name.rpartition("/")[0] for name in self.metadata}
        if len(folders) < len(self.metadata):  # rivals in a folder
            groups = [[name for name in self.metadata if name.lower().endswith(kind)] for kind in METADATA]
        joined = (join(self.folder, list(map(self._read, group)), relative=True) for group in groups if group)
        return [replace(dataset, format="imagefolder") for dataset in joined]

    def _tables(self, *, alone: bool, quiet: bool) -> list[Dataset]:
        """Caption files at the top or one folder down. Those with a telling name come first.

        `quiet` is for a folder that is expected to hold other JSON.
        """
        beside_images = {stem for image in self.images for stem in (image, split_suffix(image)[0])}
        names = [
            name
            for name in self.names
            if name.count("/") <= 1
            and split_suffix(name)[0] not in beside_images
            and self._may_be_table(name)
            and not _TAKEOUT_SIDECAR.search(name)
        ]
        likely = [name for name in names if _SOUNDS_LIKE_CAPTIONS.search(name.rpartition("/")[2].lower())]
        tables, failures = self._read_each(likely)
        if alone and failures and not tables and not quiet:
            raise CapmendError(failures[0])
        if alone and all(is_own_output(table.path) for table in tables):
            others, more_failures = self._read_each(name for name in names if name not in likely)
            failures += more_failures
            for table in others:
                if self.images and self.options.find_images and not any(row.image for row in table.rows):
                    failures.append(f"{table.path} names none of the images")
                else:
                    tables.append(table)
        self.notes += [f"passed over: {line}" for line in failures if not quiet]
        tables = _users_own(tables)
        splits = [split_in(table.path.relative_to(self.folder)) for table in tables]
        if len(tables) > 1 and all(splits) and len(set(splits)) == len(splits):
            return [join(self.folder, tables)]
        return tables

    def _may_be_table(self, name: str) -> bool:
        base_name, wanted = name.rpartition("/")[2].lower(), self.options.format
        if (
            base_name in METADATA
            or base_name.endswith(".tar")
            or base_name.startswith("~$")
            or _SHIPPED_WITH_CAPTIONS.search(base_name)
        ):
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


def _shown(dataset: Dataset) -> int:
    return len({*(row.image or row.file_name for row in dataset.rows), *dataset.left_alone})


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
    dataset.understood.insert(0, f"captions read from {dataset.path.relative_to(folder)}")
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
