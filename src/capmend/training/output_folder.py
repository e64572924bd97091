"""The folder that a run trains into: who may write to it, and with which recipe it goes on."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from capmend.errors import CapmendError, refuse_newer
from capmend.storage.model_folder import MANIFEST, STARTER, copy_model, model_folder
from capmend.support.files import AnyPath, write_text
from capmend.training.recipe import Recipe
from capmend.training.run import Run
from capmend.training.trainer import Trainer, digest

VERSION = 1
RECORD = "run.json"
STARTER_COPY = "starter"


def check_output(folder: Path) -> None:
    if folder.resolve().is_relative_to(STARTER.resolve()):
        raise CapmendError("the starter model never changes; train into another folder")
    if folder.is_file():
        raise CapmendError(f"{folder} is a file, and a model is a folder")
    ours = any(
        path.exists() for path in (folder / MANIFEST, folder / "run" / "lock", folder / "run" / RECORD)
    )
    if not ours and any(folder.glob("[!.]*")):
        raise CapmendError(f"{folder} holds other files; train into a new or empty folder")


def _record(run: Run) -> dict[str, Any]:
    path = run.folder / RECORD
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    refuse_newer(f"the run in {run.folder.parent}", stored.get("version", VERSION), VERSION)
    return stored


def recorded_recipe(run: Run, command: str | None, recipe: Recipe) -> Recipe:
    """The recipe that this command stood for when it last ran here, since an upgrade may have changed that.

    How the model is stored changes no training, so that always follows `recipe`.
    """
    stored = _record(run)
    if not command or stored.get("command") != command:
        return recipe
    return Recipe.model_validate(stored["recipe"] | {"storage": recipe.storage})


def start_folder(run: Run, start: AnyPath | None) -> Path | None:
    """The model to start from. An unfinished run has a copy of the starter, which no upgrade changes."""
    if start is None:
        return None
    folder, copy = model_folder(Path(start)), run.folder / STARTER_COPY
    return copy if folder == STARTER and (copy / MANIFEST).exists() else folder


@contextmanager
def locked(
    folder: Path, trainer: Trainer, command: str | None, start: Path | None, overwrite: bool
) -> Iterator[None]:
    """One run at a time, and a finished model is replaced only on request."""
    run, recipe = trainer.run, trainer.recipe
    if not run.main:
        yield
        return
    chosen = recipe.model_copy(update={"compile": True, "trial": False})  # these change no result
    text = [trainer.text.groups] if trainer.text else []
    wanted = digest(trainer.data_digest, chosen, trainer.given and trainer.given.captions, *text)
    if _record(run).get("signature") != wanted and (folder / MANIFEST).exists() and not overwrite:
        raise CapmendError(
            f"{folder} holds a model of other data or another recipe; choose another folder, or --overwrite"
        )
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run.folder / "lock").acquire(blocking=False)
    except Timeout:
        raise CapmendError(f"another run is training {folder}") from None
    with lock:
        record = {"version": VERSION, "signature": wanted, "command": command, "recipe": recipe.model_dump()}
        write_text(run.folder / RECORD, json.dumps(record) + "\n")
        if start == STARTER:
            copy_model(STARTER, run.folder / STARTER_COPY)
        yield
        shutil.rmtree(run.folder / STARTER_COPY, ignore_errors=True)
