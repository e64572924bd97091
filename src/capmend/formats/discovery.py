"""Walking folders for images."""

import os
from pathlib import Path

_SUFFIXES = (
    ".jpg .jpeg .jpe .jfif .png .apng .webp .gif .bmp .tif .tiff .avif .heic .heif .hif .jp2 .ppm .pgm"
)
IMAGE_SUFFIXES = frozenset(_SUFFIXES.split())
METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")  # of a Hugging Face imagefolder
_JUNK_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}  # resource forks, NAS thumbnails, deleted files


def split_suffix(name: str) -> tuple[str, str]:
    """`a/b.JPG` gives `a/b` and `.jpg`. Works on strings, as making a `Path` for each file is slow."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    return stem, suffix.lower()


def is_image(name: str) -> bool:
    return split_suffix(name)[1] in IMAGE_SUFFIXES


def walk(folder: Path, problems: list[str] | None = None, *, depth: int | None = None) -> list[str]:
    """The sorted paths, relative and with `/`, of the files under `folder` that are not hidden.

    Links are followed, but each folder is entered once, and by its real name where it has one here.
    """
    problems = [] if problems is None else problems
    real = folder.resolve()
    seen = set(real.parents)  # a link upwards is a loop too
    names: list[str] = []
    plain: list[str] = [""]
    linked: list[str] = []
    while plain or linked:
        prefix = (plain or linked).pop()
        here = (real / prefix).resolve()
        if here in seen:
            continue
        seen.add(here)
        try:
            with os.scandir(here) as scan:
                entries = sorted(scan, key=lambda entry: entry.name, reverse=True)
        except OSError as error:
            problems.append(f"{folder / prefix}: {error.strerror}")
            continue
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _JUNK_FOLDERS:
                continue
            name = prefix + entry.name
            target = folder / name if entry.is_symlink() else entry  # a `Path` survives a link to itself
            if target.is_file():
                names.append(name)
            elif target.is_dir():
                if depth is None or prefix.count("/") < depth:
                    (linked if entry.is_symlink() else plain).append(name + "/")
            elif is_image(name):
                problems.append(f"{folder / name}: a broken link, or not a regular file")
    return sorted(names)


def find_images(folder: Path) -> list[Path]:
    """Every image under `folder`, sorted."""
    return [folder / name for name in walk(folder) if is_image(name)]
