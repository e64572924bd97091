"""Where a run's rows go: a stream, a table or the captions' own places, and on Ray also shards."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import Dataset, Destination, Row, WriteReport
from capmend.formats.authorship import is_own_output
from capmend.formats.destination import TABLES
from capmend.formats.photos.writing import shared_sidecars
from capmend.formats.records import counted
from capmend.formats.source import has_place
from capmend.formats.writing import already_captioned, check_destination, write_captions
from capmend.runs import origin
from capmend.runs.run import Result
from capmend.runs.tasks import Task


class Output:
    """Checks the destination at once, takes results batch by batch, and writes when all are in."""

    def __init__(
        self, task: Task, source: Dataset, destination: Destination, *, sharded: bool, redo: bool = False
    ) -> None:
        if task.name == "edit" and _wants_whole_copy(source, destination):
            destination = replace(destination, format="source")
        self.table = destination.kind in TABLES
        if redo and not self.table and not destination.path:
            destination = replace(destination, overwrite=True)
        self.task, self.source, self.destination, self.redo = task, source, destination, redo
        self.streams = destination.path is None and destination.kind == "jsonl"
        self.on_terminal = self.streams and destination.format is None and sys.stdout.isatty()
        self.in_place = destination.overwrite and not self.table
        self.shards = None
        if sharded and self.table and destination.path and not destination.dry_run:
            self.shards = destination.path.with_name(destination.path.name + ".shards")
        self._rows: dict[int, Row] = {}  # by the id of the source's row
        self._batches = 0
        if task.name == "check" and not self.table:
            raise CapmendError(
                f"`check` changes no caption, and {destination.kind} cannot hold its findings: "
                "name a table with -o, or use `edit`"
            )
        self._protect_input()
        check_destination(source.rows, destination, source=source)
        if self.table and len({row.split for row in source.rows}) > 1:  # which no single batch can tell
            for row in source.rows:
                if not any(key.strip().lower() == "split" for key in row.extra):
                    row.extra["split"] = row.split

    def _protect_input(self) -> None:
        path = self.destination.path
        read = {self.source.caption_file, *(place.path for row in self.source.rows for place in row.places)}
        if self.table and path and path.exists() and any(one and path.samefile(one) for one in read):
            raise CapmendError(f"{path} is the input, which is never overwritten: choose another name")
        if self.shards and self.source.path.resolve().is_relative_to(self.shards.resolve()):
            raise CapmendError(f"the shards would replace the input in {self.shards}: choose another name")

    def wanted(self, rows: list[Row]) -> list[Row]:
        """Of these rows, those to work on. Any whose caption would be kept anyway is noted and left out."""
        editing = self.task.name == "edit"
        if self.destination.kind == "source":
            if names := [row.where for row in rows if not has_place(row, self.source)]:
                self.source.notes.append(
                    counted("left out, as the source has no place for their captions", names)
                )
            rows = [row for row in rows if has_place(row, self.source)]
        self.source.problems += [
            line for line in shared_sidecars(rows, self.destination) if line not in self.source.problems
        ]
        kept = already_captioned(rows, self.destination, source=self.source)
        replaces_what_was_read = (editing and self.in_place) or self.redo
        if replaces_what_was_read:  # a caption that was not read is not blank, but someone's work
            held = already_captioned(rows, replace(self.destination, overwrite=False), source=self.source)
            kept = [taken and not self._was_read(row) for row, taken in zip(rows, held, strict=True)]
        elif editing and self.destination.path is None and any(row.caption for row in compress(rows, kept)):
            raise CapmendError(
                "this would replace captions that are there: pass --overwrite (which can be undone, "
                "and previewed with --dry-run), or name another place with -o"
            )
        if names := [row.where for row in compress(rows, kept)]:
            why = "as they were not read" if replaces_what_was_read else "unless you pass --overwrite"
            self.source.notes.append(counted(f"existing captions, kept {why}", names))
        return [row for row, skip in zip(rows, kept, strict=True) if not skip]

    def _was_read(self, row: Row) -> bool:
        """Whether the destination's caption may be replaced. `--redo` replaces only what it has judged."""
        if row.caption is None or not self.redo:
            return row.caption is not None
        kinds = ("source", self.source.format, *(place.kind for place in row.places))
        return self.destination.kind in kinds and not self.destination.path

    def add(self, results: Sequence[Result]) -> None:
        new = {
            id(given): row
            for given, row, error, *_ in results
            if row and (self.table or row.image or not error)
        }
        if self.streams and not self.redo:
            write_captions([*new.values()], self.destination)
            return
        self._rows |= new
        if self.shards:
            self._write_shard(self.shards, [*new.values()])

    def _write_shard(self, folder: Path, rows: list[Row]) -> None:
        if not self._batches:
            for earlier in filter(is_own_output, folder.glob("part-*.jsonl")):
                earlier.unlink()
        write_captions(rows, Destination(folder / f"part-{self._batches:06}.jsonl"))
        self._batches += 1

    def finish(self, inputs: Sequence[Path]) -> WriteReport:
        rows = (
            self._with_the_kept()
            if self.redo and self.destination.kind != "source"
            else [*self._rows.values()]
        )
        if not rows or self.on_terminal:
            return WriteReport()
        report = write_captions(rows, self.destination, source=self.source)
        if (path := self.destination.path) and not self.destination.dry_run:
            if self.table and self.task.name != "caption":
                origin.record(
                    path,
                    inputs,
                    replace(
                        self.source.options,
                        find_images=self.source.options.find_images or self.task.text_only,
                    ),
                )
            elif path.is_file():  # it may have replaced an output that had an origin
                origin.forget(path)
        return report

    def _with_the_kept(self) -> list[Row]:
        """A table holds every row, and a sidecar or an imagefolder every caption of an image that changes."""
        changed = {row.file_name for row in self._rows.values()}
        return [
            self._rows.get(id(row), row) for row in self.source.rows if self.table or row.file_name in changed
        ]


def _wants_whole_copy(source: Dataset, destination: Destination) -> bool:
    """`edit llava.json -o clean.json` gives conversations, as a table of answers trains nothing."""
    read, path = source.caption_file, destination.path
    return (
        source.format == "conversations"
        and not destination.format
        and bool(read and path and read.suffix == path.suffix)
    )
