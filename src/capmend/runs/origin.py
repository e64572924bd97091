"""Where the captions in an output of `check` or `edit` came from, so that a review can correct them there.

This is kept in a hidden JSON file beside the output. Its paths are relative, so the files can move together.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from capmend.errors import CapmendError, refuse_newer
from capmend.formats import ReadOptions
from capmend.support.files import write_text

VERSION = 1


class Origin(BaseModel):
    version: int = VERSION
    paths: list[Path] = []
    options: ReadOptions = ReadOptions()


def record(output: Path, paths: Sequence[Path], options: ReadOptions) -> None:
    """If the input is itself such an output, its origin is handed on."""
    origin = (len(paths) == 1 and origin_of(paths[0])) or Origin(paths=list(paths), options=options)
    folder = output.parent.resolve()
    images = origin.options.images and from_folder(folder, origin.options.images.resolve())
    stored = Origin(
        paths=[from_folder(folder, path.parent.resolve() / path.name) for path in origin.paths],
        options=replace(origin.options, images=images, ignore=frozenset()),
    )
    write_text(_file(output), stored.model_dump_json())


def forget(output: Path) -> None:
    _file(output).unlink(missing_ok=True)


def origin_of(output: Path) -> Origin | None:
    """The origin with absolute paths, or None if this file has none."""
    if not output.is_file() or not (file := _file(output)).is_file():
        return None
    try:
        stored = Origin.model_validate_json(file.read_bytes())
    except ValidationError:
        raise CapmendError(f"{file}, which names the source of {output}, is damaged: delete it") from None
    refuse_newer(file, stored.version, VERSION)
    folder = output.parent.resolve()
    images = stored.options.images and (folder / stored.options.images).resolve()
    paths = [Path(os.path.normpath(folder / path)) for path in stored.paths]
    return Origin(paths=paths, options=replace(stored.options, images=images))


def from_folder(folder: Path, path: Path) -> Path:
    """`path` relative to `folder`, unless it is on another drive."""
    return Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path


def _file(output: Path) -> Path:
    return output.with_name(f".{output.name}.origin")
