"""Where captions are to go, and the account of what was written there."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from capmend.errors import CapmendError
from capmend.formats.discovery import METADATA
from capmend.formats.photos.sidecars import KINDS

TABLES = ("jsonl", "csv", "tsv", "json", "parquet")
OUTPUT_FORMATS = (*TABLES, "imagefolder", *KINDS)
IN_PLACE = ("embedded", "source")
XMP_NAMES = ("photo.jpg.xmp", "photo.xmp")
_OTHER_NAMES = {
    **dict.fromkeys(("coco", "coco-results"), "json"),
    **dict.fromkeys(("html", "markdown", "md", "pages", "conversations"), "source"),
    "ndjson": "jsonl",
}


@dataclass(frozen=True)
class Destination:
    """A table goes to the file `path`, or to standard output. Sidecars go under it, or beside the images."""

    path: Path | None = None
    format: str | None = None  # by default, what the extension of `path` says
    overwrite: bool = False
    dry_run: bool = False
    xmp_name: str | None = None  # one of `XMP_NAMES`; by default the name that is there, or else the first

    def __post_init__(self) -> None:
        if self.xmp_name not in (None, *XMP_NAMES):
            raise CapmendError(f"--xmp-name is {' or '.join(XMP_NAMES)}, not {self.xmp_name!r}")
        if self.xmp_name and self.kind not in ("xmp", "source"):
            raise CapmendError("--xmp-name needs --to xmp")

    @property
    def kind(self) -> str:
        """One of `OUTPUT_FORMATS` or `IN_PLACE`."""
        name = (self.format or (self.path.suffix if self.path else "jsonl")).lower().lstrip(".")
        name = _OTHER_NAMES.get(name, name)
        if self.path and self.path.name in METADATA and name == self.path.suffix[1:]:
            return "imagefolder"
        if name in (OUTPUT_FORMATS + IN_PLACE if self.format else TABLES):
            return name
        if self.format:
            raise CapmendError(
                f"unknown output format {self.format!r}: use one of {', '.join(OUTPUT_FORMATS + IN_PLACE)}"
            )
        endings = ", ".join(f".{table}" for table in TABLES)
        raise CapmendError(
            f"{self.path}: end the output's name in one of {endings}, or name a format with --to"
        )


class CaptionChange(NamedTuple):
    path: Path
    where: str
    old: str | None
    new: str


@dataclass
class WriteReport:
    dry_run: bool = False
    written: list[Path] = field(default_factory=list)
    replaced: list[Path] = field(default_factory=list)  # those of `written` that were there before
    unchanged: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)  # sidecars or images whose caption differs, and was left
    problems: list[str] = field(default_factory=list)
    preview: list[str] = field(default_factory=list)  # in a dry run, a line for each change
    changes: list[CaptionChange] = field(default_factory=list)  # made in place, or that would be
    notes: list[str] = field(default_factory=list)
    run: str = ""  # its name in the undo records

    def summary(self) -> str:
        """For people: what happened, or would. The problems are not part of it."""
        parts = []
        if self.written:
            files = str(self.written[0]) if len(self.written) == 1 else f"{len(self.written):,} files"
            parts.append(f"{'Would write' if self.dry_run else 'Wrote'} {files}.")
        if self.replaced and not self.dry_run:
            parts.append(
                f"Replaced {len(self.replaced):,}, which `capmend undo` on the file or folder brings back."
            )
        if self.unchanged:
            parts.append(f"{len(self.unchanged):,} already up to date.")
        if self.kept:
            parts.append(f"Kept the existing captions of {len(self.kept):,}; --overwrite replaces them.")
        return "\n".join([*self.preview, " ".join(parts), *self.notes]).strip()
