"""The one model that a review shares between its requests and its background check."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from capmend import pipeline
from capmend.errors import CapmendError
from capmend.formats import Item

if TYPE_CHECKING:
    from capmend.pipeline.core import Pipeline
    from capmend.pipeline.teach import Added

T = TypeVar("T")


class ModelUnavailable(CapmendError):
    """The model is turned off, or did not load."""


def cause(error: Exception) -> str:
    """What is wrong with an image, without the name that the model gave it."""
    return str(error.__cause__ if isinstance(error.__cause__, CapmendError) else error)


class ModelHost:
    """Loads the model on first use: the one in `folder`, or the starter until that folder exists."""

    def __init__(
        self, folder: Path, *, device: str = "auto", encoder: str | None = None, enabled: bool = True
    ) -> None:
        self.folder = folder
        self.device = device
        self.encoder = encoder
        self.enabled = enabled
        self.stamp = self._stamp()
        self._model: Pipeline | None = None
        self._thread = ThreadPoolExecutor(1, "model")  # first come, first served

    def ask(self, question: Callable[["Pipeline"], T]) -> T:
        return self._in_turn(lambda: question(self._loaded()))

    def teach(self, items: list[Item], source: Path) -> "Added":
        """Add captioned images to the memory, making the model's folder if need be."""

        def work() -> "Added":
            from capmend.pipeline import teach

            self._model = None
            name = str(source.resolve())
            added = teach.add(self.folder, items, source=name, device=self.device, encoder=self.encoder)
            self.stamp = self._stamp()
            return added

        return self._in_turn(work)

    def _in_turn(self, work: Callable[[], T]) -> T:
        if not self.enabled:
            raise ModelUnavailable("this review was started with --no-model")
        return self._thread.submit(work).result()

    def _loaded(self) -> "Pipeline":
        if self._model is None:
            try:
                is_vacant = not self.folder.exists() or not any(self.folder.iterdir())
                folder = None if is_vacant else self.folder
                self._model = pipeline.load(folder, device=self.device, encoder=self.encoder)
            except (CapmendError, OSError) as error:
                raise ModelUnavailable(f"the model did not load: {error}") from error
        return self._model

    def _stamp(self) -> str:
        """Changes whenever the model or its memory does."""
        files = [path.stat() for path in self.folder.glob("*") if path.suffix in (".json", ".safetensors")]
        newest = max((file.st_mtime_ns for file in files), default=0)
        return f"{version('capmend')} {newest} {sum(file.st_size for file in files)}"
