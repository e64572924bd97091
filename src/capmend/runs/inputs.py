"""The rows of a run, and all that can be known to be wrong with them before a model is loaded."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os.path import abspath, commonpath, curdir
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import Dataset, Destination, ReadOptions, Row, find_images, read_captions, read_images
from capmend.formats.authorship import is_own_output
from capmend.formats.discovery import PAGE_FORMATS, is_excluded, is_image, why_unread
from capmend.formats.photos.sidecars import KINDS, PHOTO_KINDS
from capmend.formats.records import counted


def images_to_caption(
    paths: Sequence[Path], options: ReadOptions, split: str | None, destination: Destination, *, redo: bool
) -> Dataset:
    """One row for each image in these files, folders and data sets; in a page, for each time it is shown.

    To `redo` some of the captions, the rows stay as they were read.
    """
    dataset = _read_all(
        paths, options, lambda path: _images_in(path, options, destination.kind, redo).select(split)
    )
    _require_images(dataset, options)
    return dataset


def captions_to_edit(
    paths: Sequence[Path], options: ReadOptions, split: str | None, *, checking: bool = False
) -> Dataset:
    """One row for each caption, and one for each image that has none."""
    named: set[object] = set()

    def read(path: Path) -> Dataset:
        whole = read_captions(path, options)
        named.update(row.image for row in whole.rows)
        return whole.select(split)

    dataset = _read_all(paths, options, read)
    _require_images(dataset, options)
    if blank := [row.where for row in dataset.rows if row.caption is None]:
        fate = "" if checking else ", to be written afresh"
        dataset.notes.append(counted(f"images without a caption{fate}", blank))
    if options.images and options.find_images and dataset.format not in PAGE_FORMATS:
        images = find_images(options.images, options.exclude)
        if others := [str(image) for image in images if image not in named]:
            dataset.notes.append(
                counted(f"images without a caption in {dataset.path.name}, left out", others)
            )
    return dataset


def _read_all(paths: Sequence[Path], options: ReadOptions, read: Callable[[Path], Dataset]) -> Dataset:
    parts, problems = [], []
    excluded = [path for path in paths if len(paths) > 1 and is_excluded(path.as_posix(), options.exclude)]
    for path in dict.fromkeys(path for path in paths if path not in excluded):
        try:
            parts.append(read(path))
        except (CapmendError, OSError) as error:
            problems.append(str(error))
    if problems and not parts:
        raise CapmendError(problems[0] + (" (nor can the other paths be read)" if problems[1:] else ""))
    dataset = parts[0] if len(parts) == 1 else _joined(parts)
    dataset.options = options
    dataset.problems[:0] = problems
    dataset.notes[:0] = dict.fromkeys(line for part in parts for line in part.understood)
    dataset.notes += [counted("excluded", list(map(str, excluded)))] if excluded else []
    return dataset


def _images_in(path: Path, options: ReadOptions, destination: str, redo: bool) -> Dataset:
    reads_captions = redo or destination == "source"
    if is_image(path.name) and path.is_file() and not why_unread(path.name) and not reads_captions:
        return Dataset(path, "images", [Row(path.as_posix(), None, path)])
    dataset = read_images(path, options)
    if not redo and path.is_dir() and dataset.caption_file and is_own_output(dataset.caption_file):
        dataset = read_images(path, replace(options, format="images"))  # an earlier run's output is no input
    is_site = dataset.format in PAGE_FORMATS
    one_an_image = destination in (*KINDS, "embedded", "imagefolder")
    if is_site and one_an_image and path.is_dir() and not options.format:
        dataset, is_site = read_images(path, replace(options, format="images")), False
    if path.is_dir() and options.find_images and dataset.format.partition("+")[0] in PHOTO_KINDS:
        if strays := [row.file_name for row in dataset.rows if row.image is None]:
            dataset.notes.append(counted("captions without an image", strays))
        dataset.rows = [row for row in dataset.rows if row.image is not None]
        if not dataset.rows:
            raise CapmendError(f"{path} holds no images")
    if redo:
        return dataset
    each_showing = is_site and not one_an_image
    firsts: dict[object, Row] = {}
    for row in dataset.rows:
        firsts.setdefault(
            id(row) if each_showing else (row.file_name, row.image_id), replace(row, caption=None)
        )
    return replace(dataset, rows=list(firsts.values()))


def _joined(parts: list[Dataset]) -> Dataset:
    """What two paths both give counts once. Where one name means two images, each starts with its folder."""
    seen: set[object] = set()
    rows: list[tuple[Dataset, Row, object]] = []
    for part in parts:
        keys = []
        for row in part.rows:
            is_file = isinstance(row.image, Path)
            image = abspath(str(row.image)) if is_file else (part.path, row.file_name, row.image_id)
            places = row.places if row.caption or part.format in PAGE_FORMATS else ()
            keys.append((image, row.caption, *((abspath(place.path), place.line) for place in places)))
            if keys[-1] not in seen:
                rows.append((part, row, image))
        seen.update(keys)
    if len({row.file_name for _, row, _ in rows}) < len({(row.file_name, image) for _, row, image in rows}):
        for part, row, _ in rows:
            full = row.image if isinstance(row.image, Path) else part.path / row.file_name
            row.file_name = full.as_posix()
    formats = {part.format for part in parts}
    return Dataset(
        Path(commonpath([abspath(part.root) for part in parts] or [curdir])),
        "pages" if formats.issubset(PAGE_FORMATS) else "+".join(sorted(formats)),
        [row for _, row, _ in rows],
        [line for part in parts for line in part.problems],
        [line for part in parts for line in part.notes],
    )


def _require_images(dataset: Dataset, options: ReadOptions) -> None:
    if options.find_images and dataset.rows and not any(row.image for row in dataset.rows):
        hint = f"in {options.images}" if options.images else "nearby: name their folder with --images"
        raise CapmendError(
            f"none of the images in {dataset.path}, such as {dataset.rows[0].file_name}, is {hint}"
        )
