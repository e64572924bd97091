"""Keeps the model's memory in step with the decisions: what is approved is taught, and nothing else."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from capmend.errors import CapmendError
from capmend.review.entries import Entry
from capmend.review.model_host import ModelHost
from capmend.review.session import Session, Step
from capmend.review.wording import for_the_page
from capmend.support.messages import plural
from capmend.vision.features import content_key

_MOST_LESSONS = 20
_NO_WORD = "No new word was learnt, but these captions will be recalled for photos like them."


class TaughtPhoto(BaseModel):
    key: str
    file_name: str
    captions: Sequence[str]
    source: str


class Teacher:
    """`capmend.pipeline.teach` brings in torch, so it is imported only once there is a memory to look at."""

    def __init__(self, session: Session, host: ModelHost) -> None:
        self.session, self.host = session, host
        self.source = str(session.source.resolve())

    def photos(self) -> list[TaughtPhoto]:
        if not self.host.folder.is_dir():
            return []
        from capmend.pipeline import teach

        return [
            TaughtPhoto(key=one.key, file_name=one.name, captions=one.captions, source=one.source)
            for one in teach.taught(self.host.folder)
        ]

    def words(self) -> list[str]:
        """The reviewer's own words that the model has picked up, each in a phrase."""
        if not self.host.folder.is_dir():
            return []
        from capmend.pipeline import teach

        return [str(lesson).removesuffix(": ") for lesson in teach.learnt_names(self.host.folder)]

    def teach(self) -> tuple[str, list[str]]:
        """Add the approved captions. Returns what was learnt, or why nothing was, and what was left out."""
        approved = self._approved()
        rows = [replace(entry.row, caption=caption) for entry, caption in approved if entry.row.image]
        if not rows:
            why = "their photos were not found" if approved else "accept or retype a caption first"
            raise CapmendError(f"there is nothing to add: {why}")
        items = replace(self.session.dataset, rows=rows).items()
        before = self.photos()
        # A photo's key changes when a caption is saved into it. Its earlier entry has the same name.
        keys = {entry.file_name: _key(entry) for entry, _ in approved}
        ours = (photo for photo in before if photo.source == self.source)
        if outdated := [photo.key for photo in ours if keys.get(photo.file_name) not in (None, photo.key)]:
            self.forget(dict.fromkeys(outdated))
        report = self.host.teach(items, self.source)
        self._unteach(approved)  # any that were undone while the model was at work
        if self.photos() == before:
            return "Nothing new was learnt: the memory already held all these captions.", report.problems
        lessons = [for_the_page(f"It {lesson}.") for lesson in report.lessons[:_MOST_LESSONS]]
        added = f"Added {plural(report.added, 'image')}; {report.total:,} in all."
        return " ".join([added, *(lessons or [_NO_WORD])]), report.problems

    def forget(self, unwanted: Mapping[str, Sequence[str] | None]) -> None:
        """By each photo's key: some of its captions, or with None all of it."""
        from capmend.pipeline import teach

        teach.forget(self.host.folder, unwanted)
        self.host.reload()

    def follow(self, steps: Sequence[Step]) -> int:
        """Unteach the captions that these steps took the approval from. Returns how many were taught."""
        withdrawn = [
            (step.entry, step.before.caption) for step in steps if step.before and step.before.approves
        ]
        withdrawn += [(step.entry, step.entry.original) for step in steps if step.entry.status == "rejected"]
        return self._unteach(withdrawn)

    def _approved(self) -> list[tuple[Entry, str]]:
        with self.session.lock:
            return [(e, e.caption) for e in self.session.entries if e.decision and e.decision.approves]

    def _unteach(self, withdrawn: Sequence[tuple[Entry, str]]) -> int:
        """Those of these captions that the memory holds, and that no row of the same photo approves."""
        holders, unwanted = defaultdict(list), defaultdict(list)
        for photo in self.photos() if withdrawn else ():
            for caption in photo.captions:
                holders[caption].append(photo)
        approved = {(entry.file_name, caption) for entry, caption in self._approved()} if holders else ()
        for entry, caption in withdrawn:
            if caption in holders and (entry.file_name, caption) not in approved:
                key = _key(entry)
                for photo in holders[caption]:
                    if photo.key == key or (photo.source, photo.file_name) == (self.source, entry.file_name):
                        unwanted[photo.key].append(caption)
        if unwanted:
            self.forget(unwanted)
        return sum(len(set(captions)) for captions in unwanted.values())


def _key(entry: Entry) -> str | None:
    with suppress(OSError):
        return content_key(entry.image.read_bytes())
    return None
