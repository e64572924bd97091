"""The counts behind a run's summary."""

from collections import Counter

from capmend.cli.display import duration, warn
from capmend.formats.records import Row, counted
from capmend.runs.run import Result
from capmend.runs.worker import NOT_FOUND
from capmend.text.rules import UNMET


class Tally:
    def __init__(self, task: str) -> None:
        self.task, self.checks = task, task != "caption"
        self.done = self.reused = self.claims = self.doubted = self.without_alt_text = 0
        self.fates: Counter[str] = Counter()
        self.failed: dict[tuple[str, str], int] = {}  # rows, by image and cause

    def count(self, result: Result) -> None:
        if result.error or result.row is None:
            failure = result.file_name, result.error
            if failure not in self.failed:
                warn(": ".join(failure))
            self.failed[failure] = self.failed.get(failure, 0) + 1
            return
        self.done += 1
        self.reused += result.reused
        if self.checks:
            row = result.row
            self.fates[_fate(row, self.task)] += 1
            self.claims += len(row.extra["claims"])
            self.doubted += sum(claim["doubted"] for claim in row.extra["claims"])
            self.without_alt_text += row.caption is None and row.where != row.file_name
        else:
            self.fates.update(_remarks(result.row))

    @property
    def rate(self) -> float:
        """Doubted claims per hundred."""
        return 100 * self.doubted / max(self.claims, 1)

    def excess(self, limit: float) -> str | None:
        if self.rate > limit:
            return f"{self.rate:.1f} doubted claims per hundred is over the limit of {limit:g}."
        return f"Images without alt text: {self.without_alt_text:,}." if self.without_alt_text else None

    def summary(self, seconds: float) -> list[str]:
        noun = ("caption" if self.checks else "image") + "s" * (self.done != 1)
        line = f"{'Checked' if self.checks else 'Captioned'} {self.done:,} {noun} in {duration(seconds)}"
        if self.reused:
            line += f" ({self.reused:,} from an earlier run)"
        if self.fates:
            line += ": " + ", ".join(f"{count:,} {fate}" for fate, count in sorted(self.fates.items()))
        missing = [
            name for (name, cause), rows in self.failed.items() if cause == NOT_FOUND for _ in range(rows)
        ]
        others = [name for name, cause in self.failed if cause != NOT_FOUND]
        lines = [line + "."]
        if self.claims:
            lines.append(f"Doubted {self.doubted:,} of {self.claims:,} claims: {self.rate:.1f} per hundred.")
        if missing:
            lines.append(counted("Captions without an image" if self.checks else "Images not found", missing))
        if others:
            lines.append(counted("Failed", others))
        return lines


def _remarks(row: Row) -> list[str]:
    drafters = {"vlm": "by the vision-language model", "blank": "blank"}
    doubt = "breaking a rule" if str(row.extra.get("note")).startswith(UNMET) else "unsure"
    return [
        remark for remark in (drafters.get(row.extra["drafter"]), row.extra["unsure"] and doubt) if remark
    ]


def _fate(row: Row, task: str) -> str:
    doubted = any(claim["doubted"] for claim in row.extra["claims"])
    if task == "check":
        return "not checked" if row.extra["doubt"] is None else "doubted" if doubted else "not doubted"
    if row.extra["flagged"]:
        return "flagged, with a suggestion"
    if not row.extra["original"].strip():
        return "written afresh"
    if row.extra["edits"] and all(edit.get("kind") == "taught" for edit in row.extra["edits"]):
        return "put in your words"
    return "mended" if row.extra["edits"] else "doubted but left" if doubted else "left as they were"
