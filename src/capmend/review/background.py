"""Lets the model go through a plain caption file while the page is in use."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from capmend.errors import CapmendError
from capmend.formats.limits import cause_of
from capmend.review.assessment import Assessment
from capmend.review.entries import Entry
from capmend.review.model_host import ModelHost, cause
from capmend.review.session import Session
from capmend.vision.images import FLAW, decode_image

if TYPE_CHECKING:
    from capmend.pipeline.model import Model

_QUICK_PHOTOS = 8  # in a batch, which a request for the model waits for; a full check takes one at a time


class BackgroundCheck:
    """Checks the open entries that have no check, or whose image or model has changed since theirs."""

    def __init__(self, session: Session, host: ModelHost) -> None:
        self.session = session
        self.host = host
        self.unopened: int | None = None  # images, once the search for damaged ones has begun
        self.done = self.total = 0
        self.problem: str | None = None
        self._stopping = False
        self._latest = self._finished = object()  # each round of checking has a mark of its own
        self._thread = ThreadPoolExecutor(1, "check")

    @property
    def running(self) -> bool:
        return self._latest is not self._finished

    def start(self) -> None:
        """Begin, or begin again with a changed model or source. Never waits."""
        if self.host.enabled and not self._stopping:
            self._latest, self.done, self.total = (mark := object()), 0, 0
            self._thread.submit(self._run, mark)

    def wait(self) -> None:
        self._thread.submit(lambda: None).result()

    def stop(self) -> None:
        self._stopping = True
        self.wait()

    def check(self, entries: list[Entry]) -> None:
        """Check now those of `entries` that are due."""

        def work(model: "Model") -> None:
            if due := list(filter(self.is_due, entries)):
                model.edit([], [])  # raises if the fault is the model's, and no image's
                stamps = [self._stamp(entry) for entry in due]
                self.session.record_checks(list(zip(due, stamps, _assess(model, due), strict=True)))

        if any(map(self.is_due, entries)):
            self.host.ask(work)

    def picture(self, entry: Entry, side: int) -> Image.Image:
        """Open the entry's image, and note what is wrong with it."""
        try:
            image = decode_image(entry.image.read_bytes(), at_least=side)
        except (CapmendError, OSError) as error:
            self.session.record_flaw(entry, cause_of(error))
            raise
        self.session.record_flaw(entry, image.info.get(FLAW))
        return image

    def open_images(self) -> None:
        """Begin to look for damaged images, once. This needs no model, and never waits."""

        def work() -> None:
            for entry in takewhile(lambda _: not self._stopping, self.session.entries):
                with suppress(CapmendError, OSError):
                    self.picture(entry, 1)
                self.unopened = len(self.session.entries) - entry.number

        if self.unopened is None:
            self.unopened = len(self.session.entries)
            threading.Thread(target=work, name="images", daemon=True).start()

    def is_due(self, entry: Entry) -> bool:
        if entry.row.image is None or entry.decision:
            return False
        return entry.assessment is None or entry.stamp not in (None, self._stamp(entry))

    def _run(self, mark: object) -> None:
        self.problem = None
        try:
            self._go_through(mark)
        except Exception as error:  # the review goes on without checks, and the page says why
            self.problem = str(error) or repr(error)
        self._finished = mark if mark is self._latest else self._finished

    def _go_through(self, mark: object) -> None:
        self.host.catch_up()
        due = list(filter(self.is_due, self.session.entries))
        due.sort(key=lambda entry: (entry.assessment is not None, -(entry.doubt or 0)))
        by_photo: dict[str, list[Entry]] = {}
        for entry in due:
            by_photo.setdefault(entry.file_name, []).append(entry)
        photos, size = list(by_photo.values()), _QUICK_PHOTOS if self.host.quick else 1
        self.done, self.total = 0, len(due)
        for start in range(0, len(photos), size):
            if self._stopping or mark is not self._latest:
                return
            batch = [entry for photo in photos[start : start + size] for entry in photo]
            self.check(batch)
            self.done += len(batch)

    def _stamp(self, entry: Entry) -> str:
        if isinstance(entry.row.image, Path):
            with suppress(OSError):
                file = entry.row.image.stat()
                return f"{self.host.stamp} {file.st_mtime_ns} {file.st_size}"
        return self.host.stamp


def _assess(model: "Model", entries: list[Entry]) -> list[Assessment]:
    images = [entry.image for entry in entries]
    try:
        return list(map(Assessment.of, model.edit(images, [entry.original for entry in entries])))
    except (CapmendError, OSError) as error:
        if len(entries) == 1:
            return [Assessment(proposed=entries[0].original, problem=cause(error))]
        return [assessment for entry in entries for assessment in _assess(model, [entry])]
