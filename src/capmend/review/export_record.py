"""Which files a review has exported, so that they are neither left stale nor taken for its captions."""

import json
import os
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from capmend.errors import CapmendError, refuse_newer
from capmend.formats import Dataset, ReadOptions, read_captions
from capmend.formats.authorship import file_digest
from capmend.formats.records import counted
from capmend.review.ledger import IN_FOLDER
from capmend.runs.origin import from_folder
from capmend.support.files import write_text

VERSION = 1


class ExportedFile(BaseModel):
    digest: str
    export: str  # the format and place; a repeated export has the same
    created: bool  # or else it holds more than the export put there, as a photo editor's XMP does


class _Stored(BaseModel):
    version: int
    files: dict[str, ExportedFile]  # by path from the record's folder, so that the two can move together


class ExportRecord:
    """A hidden JSON file beside the decisions."""

    def __init__(self, ledger: Path) -> None:
        self.path = ledger.with_name(f".{ledger.name}.exports")
        self.files: dict[Path, ExportedFile] = {}
        if not self.path.is_file():
            return
        try:
            text = self.path.read_bytes()
            refuse_newer(self.path, json.loads(text)["version"], VERSION)
            stored = _Stored.model_validate_json(text).files
        except (ValueError, KeyError, TypeError):
            raise CapmendError(f"{self.path}, the list of exported files, is damaged: delete it") from None
        folder = self.path.parent.resolve()
        self.files = {Path(os.path.normpath(folder / name)): file for name, file in stored.items()}

    def is_untouched(self, path: Path) -> bool:
        file = self.files.get(located(path))
        return file is not None and path.is_file() and file_digest(path) == file.digest

    def add(self, path: Path, export: str, *, created: bool) -> None:
        self.files[located(path)] = ExportedFile(digest=file_digest(path), export=export, created=created)

    def save(self) -> None:
        folder = self.path.parent.resolve()
        files = {str(from_folder(folder, path)): file for path, file in self.files.items() if path.exists()}
        write_text(self.path, _Stored(version=VERSION, files=files).model_dump_json())


def located(path: Path) -> Path:
    return path.parent.resolve() / path.name


def read_without_exports(path: Path, options: ReadOptions) -> Dataset:
    """Read a source as it was before its review exported anything, unless a format is asked for by name."""
    if not path.is_dir() or options.format:
        return read_captions(path, options)
    folder, exported = path.resolve(), set()
    for ledger in (*folder.glob("*.review"), *folder.glob("*/*.review")):
        if ledger.name != IN_FOLDER and not ledger.with_suffix("").exists():
            continue  # its source is gone, so the exports may well have taken its place
        exported |= set(ExportRecord(ledger).files)
        stem = Path(ledger.stem).stem  # the first release kept no record, but its exports have these names
        for named in ledger.parent.iterdir():
            if named.name.startswith((f"{stem}.reviewed.", f"{stem}.reviewed-")):
                exported |= {named, *named.rglob("*")}
    dataset = read_captions(path, replace(options, ignore=frozenset(exported)))
    if inside := sorted(file.name for file in exported if file.is_relative_to(folder) and file.is_file()):
        dataset.notes.append(counted("passed over, as exports of this review", inside))
    return dataset
