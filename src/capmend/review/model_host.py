"""The one model that a review shares between its requests and its background check."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from capmend import pipeline
from capmend.errors import CapmendError
from capmend.formats import Item

if TYPE_CHECKING:
    from capmend.pipeline.model import Model
    from capmend.pipeline.teach import Added

T = TypeVar("T")


class ModelUnavailable(CapmendError):
    """The model is turned off, or did not load."""


def cause(error: Exception) -> str:
    """What is wrong with an image, without the name that the model gave it."""
    return str(error.__cause__ if isinstance(error.__cause__, CapmendError) else error)


class ModelHost:
    """Loads the model on first use: the one in `folder`, or the starter until that folder exists."""

    def __init__(self, folder: Path, *, enabled: bool = True, quick: bool = False, **opening: Any) -> None:
        """`quick` and `opening` are for `capmend.load`."""
        self.folder, self.enabled, self.quick, self.opening = folder, enabled, quick, opening
        self.stamp = self._stamp()
        self._model: Model | None = None
        self._thread = ThreadPoolExecutor(1, "model")  # first come, first served

    def ask(self, question: Callable[["Model"], T]) -> T:
        return self._in_turn(lambda: question(self._loaded()))

    def teach(self, items: list[Item], source: str) -> "Added":
        """Add captioned images to the memory, making the model's folder if need be."""
        from capmend.pipeline import teach

        seeing = {name: value for name, value in self.opening.items() if name != "vlm"}
        self._in_turn(self._drop)  # which frees its memory
        added = self._in_turn(lambda: teach.add(self.folder, items, source=source, **seeing))
        self._in_turn(self._drop)
        return added

    def reload(self) -> None:
        """The folder has changed. Whatever is asked from now on, the new model answers."""
        self._thread.submit(self._drop)

    def _drop(self) -> None:
        self._model, self.stamp = None, self._stamp()

    def catch_up(self) -> None:
        """Wait for all that has been asked so far."""
        self._in_turn(lambda: None)

    def _in_turn(self, work: Callable[[], T]) -> T:
        if not self.enabled:
            raise ModelUnavailable("this review was started with --no-model")
        return self._thread.submit(work).result()

    def _loaded(self) -> "Model":
        if self._model is None:
            try:
                is_vacant = not self.folder.exists() or not any(self.folder.iterdir())
                self._model = pipeline.load(
                    None if is_vacant else self.folder, quick=self.quick, **self.opening
                )
            except (CapmendError, OSError) as error:
                raise ModelUnavailable(f"the model did not load: {error}") from error
        return self._model

    def _stamp(self) -> str:
        """Changes with the model, its memory and its judge. A server's address may hold a password."""
        files = [path.stat() for path in self.folder.glob("*") if path.suffix in (".json", ".safetensors")]
        newest = max((file.st_mtime_ns for file in files), default=0)
        vlm = self.opening.get("vlm") or ""
        judge = "quick" if self.quick else hashlib.sha256(vlm.encode()).hexdigest()[:8]
        return f"{version('capmend')} {judge} {newest} {sum(file.st_size for file in files)}"
