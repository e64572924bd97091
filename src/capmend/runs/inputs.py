"""The rows of a run, and all that can be known to be wrong with them before a model is loaded."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import Dataset, ReadOptions, Row, find_images, read_captions, read_images
from capmend.formats.authorship import is_own_output
from capmend.formats.discovery import is_image
from capmend.formats.sidecars import KINDS

NAMED = 5  # names in a line that counts more


def counted(what: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
    return f"{what} ({len(names):,}): {', '.join(names[:NAMED])}{more}"


def images_to_caption(paths: Sequence[Path], options: ReadOptions, split: str | None) -> Dataset:
    """One row for each image in these files, folders and data sets."""
    parts, problems = [], []
    for path in dict.fromkeys(paths):
        try:
            parts.append(_images_in(path, options).select(split))
        except (CapmendError, OSError) as error:
            problems.append(str(error))
    if not parts:
        raise CapmendError(problems[0] + (" (nor can the other paths be read)" if problems[1:] else ""))
    dataset = parts[0] if len(parts) == 1 else _joined(parts)
    dataset.problems[:0] = problems
    _require_images(dataset, options)
    return dataset


def captions_to_edit(
    path: Path, options: ReadOptions, split: str | None, *, checking: bool = False
) -> Dataset:
    """One row for each caption, and one for each image that has none."""
    whole = read_captions(path, options)
    dataset = whole.select(split)
    _require_images(dataset, options)
    if blank := [row.file_name for row in dataset.rows if row.caption is None]:
        fate = "" if checking else ", to be written afresh"
        dataset.notes.append(counted(f"images without a caption{fate}", blank))
    if options.images and options.find_images:
        named = {row.image for row in whole.rows}
        if others := [str(image) for image in find_images(options.images) if image not in named]:
            dataset.notes.append(counted(f"images without a caption in {path.name}, left out", others))
    return dataset


def _images_in(path: Path, options: ReadOptions) -> Dataset:
    if is_image(path.name) and path.is_file():
        return Dataset(path, "images", [Row(path.as_posix(), None, path)])
    dataset = read_images(path, options)
    if path.is_dir() and dataset.caption_file and is_own_output(dataset.caption_file):
        dataset = read_images(path, replace(options, format="images"))  # an earlier run's output is no input
    if path.is_dir() and options.find_images and dataset.format.partition("+")[0] in KINDS:
        if strays := [row.file_name for row in dataset.rows if row.image is None]:
            dataset.notes.append(counted("captions without an image", strays))
        dataset.rows = [row for row in dataset.rows if row.image is not None]
        if not dataset.rows:
            raise CapmendError(f"{path} holds no images")
    firsts: dict[tuple[str, object], Row] = {}
    for row in dataset.rows:
        firsts.setdefault((row.file_name, row.image_id), replace(row, caption=None))
    return replace(dataset, rows=list(firsts.values()))


def _joined(parts: list[Dataset]) -> Dataset:
    """An image that is given twice counts once. Where names clash, each starts with its folder."""
    rows: dict[object, tuple[Dataset, Row]] = {}
    for part in parts:
        for row in part.rows:
            on_disk = isinstance(row.image, Path) and os.path.normpath(row.image.absolute())
            rows.setdefault(on_disk or (part.path, row.file_name, row.image_id), (part, row))
    if len({row.file_name for _, row in rows.values()}) < len(rows):
        for part, row in rows.values():
            full = row.image if isinstance(row.image, Path) else part.path / row.file_name
            row.file_name = full.as_posix()
    return Dataset(
        Path(os.path.commonpath([part.root.absolute() for part in parts])),
        "images",
        [row for _, row in rows.values()],
        [line for part in parts for line in part.problems],
        [line for part in parts for line in part.notes],
    )


def _require_images(dataset: Dataset, options: ReadOptions) -> None:
    if options.find_images and not any(row.image for row in dataset.rows):
        hint = f"in {options.images}" if options.images else "nearby: name their folder with --images"
        raise CapmendError(
            f"none of the images in {dataset.path}, such as {dataset.rows[0].file_name}, is {hint}"
        )
