"""Work on several threads, with the results in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
QUEUED = 16  # items for each thread, so that one slow item seldom leaves the other threads idle


def parallel_map(
    work: Callable[[T], R], items: Iterable[T], threads: int, *, ahead: int | None = None
) -> Generator[R, None, None]:
    """Like `map`, but it works on up to `ahead` items before their results are asked for.

    If `work` raises, or the caller stops early, the items that have not begun are dropped.
    """
    queue: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            queue.append(pool.submit(work, item))
            if len(queue) > (ahead or QUEUED * threads):
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
