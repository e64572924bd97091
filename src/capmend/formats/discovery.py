"""Walking folders: which files are images, and which are left out and why."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from capmend.formats.records import counted

_SUFFIXES = (
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .gif .bmp .tif .tiff .avif .heic .heif .hif .jp2 .ppm .pgm"
)
_RAW = ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mos .mrw .nef"
_RAW += " .nrw .orf .pef .raf .rw2 .rwl .sr2 .srf .srw"
_UNREAD = ".psd .psb .xcf .kra .ai .eps .exr .hdr .tga .dds .ico .icns .jxr .pcx .qoi .svgz .wmf .emf .x3f"
_EXTRAS = {  # by suffix: the extra, and the module that it installs
    **dict.fromkeys(_RAW.split(), ("raw", "rawpy")),
    ".jxl": ("jxl", "imagecodecs"),
    ".svg": ("svg", "resvg_py"),
}
IMAGE_SUFFIXES = frozenset((*_SUFFIXES.split(), *_EXTRAS))
_RAW_SUFFIXES, _UNREAD_SUFFIXES = frozenset(_RAW.split()), frozenset(_UNREAD.split())
PAGE_SUFFIXES = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown", ".mdown", ".mdx", ".qmd"), "markdown"),
}
PAGE_FORMATS = ("html", "markdown", "pages")
METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")  # of a Hugging Face imagefolder
URL = re.compile(r"(?:https?|s3|gs)://\S+$", re.IGNORECASE)
# Of Synology, QNAP, NetApp, Windows, macOS's ZIP files, Linux, npm and Jekyll. Most others hide theirs.
_SYSTEM_FOLDERS = re.compile(
    r"[#@$]recycle(\.bin)?|recycler|[#@~]snapshots?|@recently-snapshot|@eadir|@__thumb|@transcode|@tmp|@sharebin"
    r"|network trash folder|system volume information|__macosx|lost\+found|node_modules|_site",
    re.IGNORECASE,
)
_ALWAYS_A_MASK = re.compile(r"-(mask|cond)label$")  # OneTrainer's
_MASK_OF = re.compile(r"(.+)[-_.]mask")
_MASK_FOLDER = re.compile(r"(^|/)masks?/")
_is_installed = cache(find_spec)


def split_suffix(name: str) -> tuple[str, str]:
    """`a/b.JPG` gives `a/b` and `.jpg`. Works on strings, as making a `Path` for each file is slow."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    return stem, suffix.lower()


def is_image(name: str) -> bool:
    return split_suffix(name)[1] in IMAGE_SUFFIXES


def is_raw_name(name: str) -> bool:
    return split_suffix(name)[1] in _RAW_SUFFIXES


def names_an_image(text: str) -> bool:
    return is_image(text) or bool(URL.match(text))


def why_unread(name: str) -> str | None:
    """For a picture that this install cannot decode, the reason."""
    suffix = split_suffix(name)[1]
    if suffix in _EXTRAS and not _is_installed(_EXTRAS[suffix][1]):
        return f"they need an extra: pip install 'capmend[{_EXTRAS[suffix][0]}]'"
    return "capmend does not read their format" if suffix in _UNREAD_SUFFIXES else None


def is_excluded(name: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches a name, or a run of names, in this path. Case is ignored."""
    path = "/" + name.replace("\\", "/").casefold() + "/"
    return any(fnmatchcase(path, f"*/{_normal(pattern)}/*") for pattern in patterns)


def _normal(pattern: str) -> str:
    return (
        pattern.replace("\\", "/")
        .casefold()
        .removeprefix("./")
        .removeprefix("**/")
        .removesuffix("/**")
        .strip("/")
    )


class LeftOut:
    """What a listing passes over, by reason."""

    def __init__(self, exclude: Sequence[str] = ()) -> None:
        self._exclude = exclude
        self.names: dict[str, list[str]] = defaultdict(list)

    def takes(self, name: str, *, is_folder: bool = False) -> bool:
        if is_folder and _SYSTEM_FOLDERS.fullmatch(name.rpartition("/")[2]):
            self.names["bins, snapshots and other system folders, skipped"].append(name)
        elif self._exclude and is_excluded(name, self._exclude):
            self.names["excluded"].append(name + "/" * is_folder)
        else:
            return False
        return True

    def sift(self, names: list[str]) -> list[str]:
        """Without training masks, raw files that have a JPEG, and pictures that cannot be decoded."""
        stems = {split_suffix(name)[0] for name in names if is_image(name) and not is_raw_name(name)}
        unmasked = {stem.rpartition("/")[2] for stem in stems if not _MASK_FOLDER.search(stem)}
        kept = []
        for name in names:
            stem, suffix = split_suffix(name)
            if suffix in _RAW_SUFFIXES and stem in stems:
                self.names["raw files, skipped for the image of the same name"].append(name)
            elif why := why_unread(name):
                self.names[f"images not read, as {why}"].append(name)
            elif suffix in IMAGE_SUFFIXES and (
                _ALWAYS_A_MASK.search(stem)
                or (suffix == ".png" and (masked := _MASK_OF.fullmatch(stem)) and masked[1] in stems)
                or (_MASK_FOLDER.search(stem) and stem.rpartition("/")[2].removesuffix("_mask") in unmasked)
            ):
                self.names["training masks, skipped"].append(name)
            else:
                kept.append(name)
        return kept

    def notes(self) -> list[str]:
        return [counted(reason, sorted(names)) for reason, names in self.names.items()]


def walk(
    folder: Path,
    problems: list[str] | None = None,
    *,
    depth: int | None = None,
    left_out: LeftOut | None = None,
) -> list[str]:
    """The sorted paths, relative and with `/`, of the files under `folder` that are not hidden.

    Links are followed, but each folder is entered once, and by its real name where it has one here.
    """
    problems = [] if problems is None else problems
    left_out = left_out or LeftOut()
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
            if entry.name.startswith("."):
                continue
            name = prefix + entry.name
            target = folder / name if entry.is_symlink() else entry  # a `Path` survives a link to itself
            if left_out.takes(name, is_folder=target.is_dir()):
                continue
            if target.is_file():
                names.append(name)
            elif target.is_dir():
                if depth is None or prefix.count("/") < depth:
                    (linked if entry.is_symlink() else plain).append(name + "/")
            elif is_image(name):
                problems.append(f"{folder / name}: a broken link, or not a regular file")
    return sorted(names)


def find_images(folder: Path, exclude: Sequence[str] = ()) -> list[Path]:
    """Every image under `folder` that a command would take, sorted."""
    left_out = LeftOut(exclude)
    return [folder / name for name in left_out.sift(walk(folder, left_out=left_out)) if is_image(name)]
