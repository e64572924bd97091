"""The exceptions that capmend raises on purpose."""

from importlib import import_module
from typing import Any


class CapmendError(Exception):
    """Bad input or a missing resource. The message is one line that names the cause."""


class ResourceError(CapmendError):
    """A cache, a download or a part of the model failed. No input is at fault, so the whole run stops."""


def refuse_newer(what: object, version: int, newest: int) -> None:
    """For every stored format: `newest` is the last version that this capmend reads."""
    if version > newest:
        raise CapmendError(f"{what} was written by a newer capmend; please upgrade")


def import_extra(module: str, what: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise CapmendError(f"{what} need an extra: pip install 'capmend[{extra}]'") from None


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
