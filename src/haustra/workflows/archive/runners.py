"""Jobs on this machine or on a Dask cluster. Both give back each job with what went wrong, if anything."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from haustra.errors import HaustraError, require_extra
from haustra.threads import cores
from haustra.workflows.archive.job import Job
from haustra.workflows.archive.worker import Worker

MOST_PROCESSES = 32  # Each takes about 250 MB.
CONNECT_WITHIN_S = 15

_on_this_thread = threading.local()


def run_here(jobs: Sequence[Job], advance: Callable[[float], None]) -> Iterator[tuple[Job, str]]:
    count = min(len(jobs), cores(), MOST_PROCESSES)
    workers = [Worker(max(cores() // count, 1)) for _ in range(count)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(job: Job) -> tuple[Job, str]:
        worker, left = idle.get(), 1.0

        def count_off(share: float) -> None:
            nonlocal left
            left -= share
            advance(share)

        try:
            return job, worker.run(job, count_off)
        finally:
            advance(left)
            idle.put(worker)

    pool = ThreadPoolExecutor(count)
    try:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()


def run_on_cluster(
    jobs: Sequence[Job], advance: Callable[[float], None], scheduler: str
) -> Iterator[tuple[Job, str]]:
    """The inputs, the model and the results must lie at the same paths on every machine."""
    require_extra("cluster", "distributed", "--scheduler")
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=CONNECT_WITHIN_S, set_as_default=False)
    except (OSError, ValueError):
        raise HaustraError(
            f"No Dask scheduler answers at {scheduler}. Start one, or check the address."
        ) from None
    with client:
        sent = [
            replace(job, path=str(Path(job.path).absolute()), folder=str(Path(job.folder).absolute()))
            for job in jobs
        ]
        job_of = dict(zip(client.map(_run_remotely, sent, pure=False), sent, strict=True))
        for future in distributed.as_completed(list(job_of), loop=client.loop):
            job = job_of.pop(future)
            advance(1)
            yield (
                job,
                future.result() if future.status == "finished" else f"{job.path}: the cluster lost this job.",
            )


def _run_remotely(job: Job) -> str:
    if not hasattr(_on_this_thread, "worker"):
        _on_this_thread.worker = Worker(threads=1)
    return _on_this_thread.worker.run(job)
