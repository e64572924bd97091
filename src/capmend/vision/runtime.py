"""ONNX Runtime, with its telemetry off and its graphs cached. No other module imports it."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from capmend.support.files import checksum, write_bytes, write_text
from capmend.support.machine import cache_folder, unwritable_cache

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

ERRORS_ONLY = 3  # ONNX Runtime's log level


def session(key: str, build: Callable[[], bytes], *, arena: bool = True) -> "InferenceSession":
    """A CPU session of the graph that `build` makes. It is built again only if its cached copy is damaged.

    With an `arena`, a session keeps its working memory between runs, which adds up over many large ones.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that loaded the library before capmend did
    path = cache_folder() / "graphs" / f"{key}.onnx"
    if not _is_whole(path):
        _store(path, build())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each image has a thread of its own
    options.enable_cpu_mem_arena = options.enable_mem_pattern = arena
    options.log_severity_level = ERRORS_ONLY
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _is_whole(path: Path) -> bool:
    try:
        return path.with_suffix(".checksum").read_bytes() == checksum(path).encode()
    except OSError:
        return False


def _store(path: Path, graph: bytes) -> None:
    try:
        write_bytes(path, graph)
        write_text(path.with_suffix(".checksum"), checksum(path))
    except OSError as error:
        raise unwritable_cache(cache_folder(), error, "CAPMEND_CACHE") from error
