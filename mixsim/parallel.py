"""The one seam for parallel work: any `concurrent.futures` executor, threads by default."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from mixsim.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")
QUEUED_PER_WORKER = 8  # enough to ride out one slow task; bounded, so that memory is too


def worker_count(jobs: int | None) -> int:
    """Return `jobs`, or for None the number of cores that this process may use."""
    if jobs is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if jobs < 1:
        raise InputError(f"jobs is {jobs}. Give 1 or more, or leave it out to use every core.")
    return jobs


def stream(
    executor: Executor, function: Callable[[Task], Result], tasks: Iterable[Task], workers: int
) -> Iterator[Result]:
    """Yield `function(task)` in order, taking tasks only a little ahead of their results."""
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(function, task))
            if len(pending) >= QUEUED_PER_WORKER * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def in_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int | None
) -> Iterator[Result]:
    """Yield `function(task)` in order. The kernel releases the GIL, so threads scale."""
    workers = worker_count(jobs)
    if workers == 1:
        yield from map(function, tasks)
        return
    with ThreadPoolExecutor(workers) as executor:
        yield from stream(executor, function, tasks, workers)
