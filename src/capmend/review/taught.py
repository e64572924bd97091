"""Keeps the model's memory in step with the decisions: what is approved is taught, and nothing else."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from capmend.errors import CapmendError
from capmend.review.entries import Entry
from capmend.review.model_host import ModelHost
from capmend.review.session import Session, Step
from capmend.review.wording import plural


class TaughtPhoto(BaseModel):
    key: str
    file_name: str
    captions: Sequence[str]


class Teacher:
    """`capmend.pipeline.teach` brings in torch, so it is imported only once there is a memory to look at."""

    def __init__(self, session: Session, host: ModelHost) -> None:
        self.session, self.host = session, host
        self.source = str(session.source.resolve())

    def photos(self) -> list[TaughtPhoto]:
        if not self.host.folder.is_dir():
            return []
        from capmend.pipeline import teach

        entries = teach.taught(self.host.folder)
        return [TaughtPhoto(key=one.key, file_name=one.name, captions=one.captions) for one in entries]

    def words(self) -> list[str]:
        """The reviewer's own words that the model has picked up, each in a phrase."""
        if not self.host.folder.is_dir():
            return []
        from capmend.pipeline import teach

        return [
            f"“{lesson.word}” for {'one ' * lesson.individual}“{'”, “'.join(lesson.replaces)}” "
            f"({plural(lesson.images, 'photo')})"
            for lesson in teach.learnt_names(self.host.folder)
        ]

    def teach(self) -> tuple[str, list[str]]:
        """Add the approved captions. Returns what was learnt, or why nothing was, and what was left out."""
        approved = self._approved()
        rows = [replace(entry.row, caption=caption) for entry, caption in approved if entry.row.image]
        if not rows:
            why = "their photos were not found" if approved else "accept or retype a caption first"
            raise CapmendError(f"there is nothing to add: {why}")
        items = replace(self.session.dataset, rows=rows).items()
        photos, words = self.photos(), self.words()
        report = self.host.teach(items, self.source)
        self._unteach(approved)  # any that were undone while the model was at work
        added = f"Added {plural(report.added, 'image')}; {report.total:,} in all."
        if self.photos() == photos:
            return "Nothing new was learnt: the memory already held all these captions.", report.problems
        if learnt := [word for word in self.words() if word not in words]:
            return f"{added} Learnt {'; '.join(learnt)}.", report.problems
        no_word = "No new word was learnt: none of yours keeps standing where the model would write another."
        return f"{added} Their captions will be recalled for photos like them. {no_word}", report.problems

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
        if not withdrawn or not (taught := {photo.key: photo.captions for photo in self.photos()}):
            return 0
        from capmend.vision.features import content_key

        texts = {caption for captions in taught.values() for caption in captions}
        approved = {(entry.file_name, caption) for entry, caption in self._approved()}
        unwanted: dict[str, list[str]] = {}
        for entry, caption in withdrawn:
            if entry.row.image and caption in texts and (entry.file_name, caption) not in approved:
                with suppress(OSError):
                    if caption in taught.get(key := content_key(entry.row.image.read_bytes()), ()):
                        unwanted.setdefault(key, []).append(caption)
        if unwanted:
            self.forget(unwanted)
        return sum(len(set(captions)) for captions in unwanted.values())
