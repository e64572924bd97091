"""Pretrained models' files, from a folder or from the Hugging Face hub."""

from collections.abc import Sequence
from pathlib import Path

from capmend.errors import CapmendError, ResourceError, first_line
from capmend.support.files import is_safetensors
from capmend.support.privacy import disable_telemetry

disable_telemetry()

# The default models' commits, so that a change on the hub changes no install.
REVISIONS = {
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "HuggingFaceTB/SmolVLM-500M-Instruct": "753c1752602b5e739af7a7fa6947a635051897a3",
}


class DownloadError(ResourceError):
    """The hub could not be reached, or refused. Callers add the option that takes a folder instead."""


def fetch(name: str, needed: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """The folder `name`, or the cached snapshot of that Hugging Face id, with whatever it lacked downloaded.

    No connection is opened if every file is cached, or is `optional` and known not to exist.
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
    from huggingface_hub import try_to_load_from_cache

    revision = REVISIONS.get(name)
    # A path, None if the cache has never heard of the file, or a marker that the model has no such file.
    try:
        known = {file: try_to_load_from_cache(name, file, revision=revision) for file in (*needed, *optional)}
    except ValueError as error:
        raise CapmendError(f"{name} is neither a folder nor a Hugging Face id") from error
    folder = next((_root(path, file) for file, path in known.items() if isinstance(path, str)), None)
    missing = [file for file, path in known.items() if path is None]
    if folder and not missing:
        return folder
    try:
        return _download(name, folder.name if folder else revision, needed[0], missing)
    except Exception as error:  # the client raises its own, its HTTP library's and the system's errors
        if folder and set(missing).isdisjoint(needed):
            return folder
        raise DownloadError(
            f"{name} is not a folder and could not be downloaded: {first_line(error)}"
        ) from error


def _download(name: str, revision: str | None, first: str, files: Sequence[str]) -> Path:
    """All files come from the commit that `first` does."""
    from huggingface_hub import hf_hub_download, model_info

    offered = {sibling.rfilename for sibling in model_info(name, revision=revision).siblings or ()}
    if first not in offered:
        raise FileNotFoundError(f"it has no {first}")
    folder = _root(hf_hub_download(name, first, revision=revision), first)
    for file in files:
        if file in offered:
            hf_hub_download(name, file, revision=folder.name)
        else:  # the cache's documented way to remember a file that does not exist
            marker = folder.parents[1] / ".no_exist" / folder.name / file
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
    return folder


def _root(path: str, file: str) -> Path:
    """The snapshot that holds `file` at `path`. It is named after its commit."""
    return Path(path).parents[file.count("/")]
