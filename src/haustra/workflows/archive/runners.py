"""Jobs on this machine or on a Dask cluster. Both give back each job with its outcome or its error."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from queue import SimpleQueue

from haustra.errors import HaustraError, require_extra
from haustra.threads import cores
from haustra.workflows.archive.worker import Advance, Job, JobLostError, Outcome, Work, Worker

MOST_PROCESSES = 32  # Each takes about 500 MB.
CONNECT_WITHIN_S = 15

_on_this_thread = threading.local()


def run_here(
    work: Work[Job, Outcome], jobs: Sequence[Job], advance: Advance
) -> Iterator[tuple[Job, Outcome | Exception]]:
    """One worker process a core. `advance` is told each fraction of a job that is done."""
    count = min(len(jobs), cores(), MOST_PROCESSES)
    workers = [Worker(max(cores() // count, 1)) for _ in range(count)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(job: Job) -> tuple[Job, Outcome | Exception]:
        worker, left = idle.get(), 1.0

        def count_off(fraction: float) -> None:
            nonlocal left
            advance(min(fraction, left))
            left = max(left - fraction, 0.0)

        try:
            return job, worker.run(work, job, str(Path.cwd()), count_off)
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
    work: Work[Job, Outcome], jobs: Sequence[Job], advance: Advance, scheduler: str
) -> Iterator[tuple[Job, Outcome | Exception]]:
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
        futures = client.map(_run_remotely, jobs, work=work, folder=str(Path.cwd()), pure=False)
        job_of = dict(zip(futures, jobs, strict=True))
        for future in distributed.as_completed(futures, loop=client.loop):
            advance(1)
            is_done = future.status == "finished"
            yield job_of[future], future.result() if is_done else JobLostError("the cluster lost this job.")


def _run_remotely(job: Job, work: Work[Job, Outcome], folder: str) -> Outcome | Exception:
    if not hasattr(_on_this_thread, "worker"):
        _on_this_thread.worker = Worker(threads=1)
    return _on_this_thread.worker.run(work, job, folder, lambda fraction: None)
