"""Pretrained models' files, from a folder or from the Hugging Face hub."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from capmend.errors import CapmendError, ResourceError, first_line
from capmend.support.files import is_safetensors

# The default models' commits, so that a change on the hub changes no install.
REVISIONS = {
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "HuggingFaceTB/SmolVLM-500M-Instruct": "753c1752602b5e739af7a7fa6947a635051897a3",
}


class DownloadError(ResourceError):
    """The hub could not be reached, or refused. Callers add the option that takes a folder instead."""


def fetch(name: str, needed: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """The folder `name`, or the cached snapshot of that Hugging Face id, with whatever it lacked downloaded.

    No connection is opened if the cache has the `needed` files, and no download of them was left unfinished.
    """
    folder = Path(name).resolve() if Path(name).is_dir() else _snapshot(name, needed, optional)
    for file in needed:
        if not (folder / file).is_file():
            raise CapmendError(f"{name} is not a model that capmend can load: it has no {file}")
        if file.endswith(".safetensors") and not is_safetensors(folder / file):
            raise damaged(name, folder / file)
    return folder


def damaged(name: str, path: Path) -> ResourceError:
    """The error for a file that `fetch` gave. In the cache, it is a link to the file that holds its bytes."""
    remedy = "copy it again" if Path(name).is_dir() else f"delete {path.resolve()}, and it is fetched again"
    return ResourceError(f"{path.name} of {name} is damaged; {remedy}")


def _snapshot(name: str, needed: Sequence[str], optional: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    def snapshot(*, offline: bool) -> Path:
        files, revision = [*needed, *optional], REVISIONS.get(name)
        folder = snapshot_download(name, revision=revision, allow_patterns=files, local_files_only=offline)
        if missing := [file for file in needed if not Path(folder, file).is_file()]:
            raise FileNotFoundError(f"it has no {missing[0]}")
        return Path(folder)

    try:
        with suppress(OSError):  # it is not in the cache, or only a part of it is
            return snapshot(offline=True)
        return snapshot(offline=False)
    except HFValidationError as error:
        raise CapmendError(f"{name} is neither a folder nor a Hugging Face id") from error
    except Exception as error:  # the client raises its own, its HTTP library's and the system's errors
        raise DownloadError(
            f"{name} is not a folder and could not be downloaded: {first_line(error)}"
        ) from error
