"""Work on several threads, with the results in order."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
QUEUED = 16  # items for each thread, so that one slow item seldom leaves the other threads idle
GLANCE = 0.1  # seconds between looks at whether a result is still wanted
_worker = threading.local()  # `dropped` is set when nobody waits for this thread's results any more


def parallel_map(
    work: Callable[[T], R], items: Iterable[T], threads: int, *, ahead: int | None = None
) -> Generator[R, None, None]:
    """Like `map`, but it works on up to `ahead` items before their results are asked for.

    If `work` raises, or the caller stops early, the items that have not begun are dropped.
    """
    queue: deque[Future[R]] = deque()
    dropped = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "dropped", dropped))
    try:
        for item in items:
            queue.append(pool.submit(work, item))
            if len(queue) > (ahead or QUEUED * threads):
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
    finally:
        dropped.set()
        pool.shutdown(cancel_futures=True)


def interruptibly(work: Callable[[], R]) -> R:
    """For a long wait on a thread of `parallel_map`, which Ctrl-C would otherwise have to sit out."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not getattr(_worker, "dropped", threading.Event()).is_set():
        if wait([future], GLANCE).done:
            return future.result()
    raise CancelledError
