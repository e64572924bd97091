"""The one model that a review shares between its requests and its background check."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import capmend
from capmend.errors import CapmendError
from capmend.formats import Item

if TYPE_CHECKING:
    from capmend.api import Model

T = TypeVar("T")


class ModelUnavailable(CapmendError):
    """The model is turned off, or did not load."""


def cause(error: Exception) -> str:
    """What is wrong with an image, without the name that the model gave it."""
    return str(error.__cause__ if isinstance(error.__cause__, CapmendError) else error)


class Keeper:
    """Loads the model on first use: the one in `folder`, or the starter until that folder exists."""

    def __init__(self, folder: Path, *, device: str = "auto", enabled: bool = True) -> None:
        self.folder = folder
        self.device = device
        self.enabled = enabled
        self.stamp = self._stamp()
        self._model: Model | None = None
        self._thread = ThreadPoolExecutor(1, "model")  # first come, first served

    def ask(self, question: Callable[["Model"], T]) -> T:
        return self._in_turn(lambda: question(self._loaded()))

    def teach(self, items: list[Item], source: Path) -> tuple[int, list[str]]:
        """Add captioned images to the memory. Returns how many went in, and a line for each that did not."""

        def work() -> tuple[int, list[str]]:
            self._model = None
            outcome = _teach(self.folder, items, source, self.device)
            self.stamp = self._stamp()
            return outcome

        return self._in_turn(work)

    def _in_turn(self, work: Callable[[], T]) -> T:
        if not self.enabled:
            raise ModelUnavailable("this review was started with --no-model")
        return self._thread.submit(work).result()

    def _loaded(self) -> "Model":
        if self._model is None:
            try:
                self._model = capmend.load(self.folder if self.folder.exists() else None, device=self.device)
            except (CapmendError, OSError) as error:
                raise ModelUnavailable(f"the model did not load: {error}") from error
        return self._model

    def _stamp(self) -> str:
        """Changes whenever the model or its memory does."""
        files = [path.stat() for path in self.folder.glob("*") if path.suffix in (".json", ".safetensors")]
        newest = max((file.st_mtime_ns for file in files), default=0)
        return f"{version('capmend')} {newest} {sum(file.st_size for file in files)}"


def _teach(folder: Path, items: list[Item], source: Path, device: str) -> tuple[int, list[str]]:
    raise CapmendError("the memory cannot be changed yet")
