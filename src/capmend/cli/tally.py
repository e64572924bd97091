"""The counts behind a run's summary."""

from collections import Counter

from capmend.cli.display import duration, offers
from capmend.formats.records import Row, counted
from capmend.runs.run import Result
from capmend.runs.tasks import Task
from capmend.runs.worker import NOT_FOUND
from capmend.support.messages import plural, warn
from capmend.text.rules import UNMET

NO_CAPTION, NOT_CHECKED, PARTLY_CHECKED = "without a caption", "not checked", "only partly checked"


class Tally:
    def __init__(self, task: Task) -> None:
        self.task, self.checks = task, task.name != "caption"
        self.done = self.reused = self.claims = self.applied = self.offered = self.requests = self.tokens = 0
        self.fates: Counter[str] = Counter()
        self.kinds: Counter[str] = Counter()  # of the doubted claims
        self.unchecked: list[str] = []
        self.partly_checked: list[str] = []
        self.failed: Counter[tuple[str, str]] = Counter()  # rows, by image and cause

    def count(self, result: Result) -> None:
        row = result.row
        self.requests, self.tokens = self.requests + len(result.bills), self.tokens + sum(result.bills)
        if result.error or row is None:
            failure = result.given.file_name, result.error
            if failure not in self.failed:
                warn(": ".join(failure))
            self.failed[failure] += 1
            return
        self.done += 1
        self.reused += result.reused
        if not self.checks:
            self.fates.update(_remarks(row))
            return
        self.fates[fate := _fate(row, self.task.name)] += 1
        if fate == NOT_CHECKED:
            self.unchecked.append(row.where)
        elif _is_partly_checked(row):
            self.partly_checked.append(row.where)
        claims = row.extra["claims"]
        edits = row.extra["edits"] if self.task.name == "edit" and row.extra["original"].strip() else []
        self.claims += len(claims)
        self.kinds.update([claim["kind"] for claim in claims if claim["doubted"]])
        self.applied += sum(edit.get("kind") != "taught" for edit in edits)
        self.offered += len(offers(claims, edits))

    def excess(self, limit: float) -> str | None:
        """Why `--fail-above` fails. `--text-only` finds no sound claims, so it counts captions."""
        if self.task.text_only:
            noun, doubted, total = "broken captions", self.fates["doubted"], self.done
        else:
            noun, doubted, total = "doubted claims", self.kinds.total(), self.claims
        if 100 * doubted > limit * total:
            return f"{100 * doubted / total:.1f} {noun} per hundred is over the limit of {limit:g}."
        missing = self.fates[NO_CAPTION]
        return f"Images without alt text or a caption: {missing:,}." if missing else None

    def summary(self, seconds: float) -> list[str]:
        verb = (
            "Checked only the text of" if self.task.text_only else "Checked" if self.checks else "Captioned"
        )
        line = f"{verb} {plural(self.done, 'caption' if self.checks else 'image')} in {duration(seconds)}"
        if self.reused:
            line += f" ({self.reused:,} from an earlier run)"
        lines = [f"{line}: {_listed(sorted(self.fates.items()))}." if self.fates else f"{line}."]
        if self.claims and not self.task.text_only:
            doubted, rate = self.kinds.total(), 100 * self.kinds.total() / self.claims
            lines.append(f"Doubted {doubted:,} of {self.claims:,} claims: {rate:.1f} per hundred.")
        if self.kinds:
            lines.append(f"Findings by kind: {_listed(self.kinds.most_common())}.")
        if self.applied or self.offered:
            lines.append(f"Fixes: {self.applied:,} applied, {self.offered:,} offered.")
        if self.requests:
            lines.append(f"The server answered {self.requests:,} requests, for {self.tokens:,} tokens.")
        named = {
            "Not checked, as their `note` explains": self.unchecked,
            "Only partly checked": self.partly_checked,
            "Captions without an image" if self.checks else "Images not found": [
                name for name, cause in self.failed.elements() if cause == NOT_FOUND
            ],
            "Failed": [name for name, cause in self.failed if cause != NOT_FOUND],
        }
        return lines + [counted(what, names) for what, names in named.items() if names]


def _listed(counts: list[tuple[str, int]]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts)


def _remarks(row: Row) -> list[str]:
    drafters = {"vlm": "by the vision-language model", "blank": "blank"}
    doubt = "breaking a rule" if str(row.extra.get("note")).startswith(UNMET) else "unsure"
    return [
        remark for remark in (drafters.get(row.extra["drafter"]), row.extra["unsure"] and doubt) if remark
    ]


def _is_partly_checked(row: Row) -> bool:
    return NOT_CHECKED in (row.extra["note"] or "")


def _fate(row: Row, task: str) -> str:
    found, editing = row.extra, task == "edit"
    if not (found["original"] if editing else row.caption or "").strip():
        return "written afresh" if editing else NO_CAPTION
    if editing and found["flagged"]:
        return "flagged, with a suggestion" if found["suggestion"] else "flagged"
    if found["doubt"] is None:
        return NOT_CHECKED
    if editing and found["edits"]:
        return (
            "put in your words" if all(edit.get("kind") == "taught" for edit in found["edits"]) else "mended"
        )
    if any(claim["doubted"] for claim in found["claims"]):
        return "doubted but left" if editing else "doubted"
    return PARTLY_CHECKED if _is_partly_checked(row) else "left as they were" if editing else "not doubted"
