"""A process that runs jobs, so that a decoder that crashes or hangs takes only one input with it.

The usual pools do not fit. Those built on `multiprocessing`, such as pebble and loky, cannot start inside a
Dask worker, work on after their parent is killed, and cannot tell a long job from a silent one. Pebble also
runs the user's script again in each worker.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

from haustra.errors import HaustraError, one_line
from haustra.storage import limits

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
Advance = Callable[[float], None]
Work = Callable[[Job, Advance, int], Outcome]
"""A module's function. It takes a job, a function to call with each fraction of it that is done, and the
number of threads that it may use. The job and the outcome must be picklable."""

REPORT_EVERY_S = 0.5


class JobLostError(HaustraError):
    """A job's process crashed, hung or vanished. The message does not name the input."""


class Worker:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, work: Work[Job, Outcome], job: Job, folder: str, advance: Advance) -> Outcome | Exception:
        """Do a job with `folder` as the working one. A job that does not call `advance` counts as hung."""
        process = self._process or self._start()
        with suppress(OSError):  # Its end is heard below.
            _send(process.stdin, (work, job, folder, self._threads))
        try:
            while answer := self._answers.get(timeout=limits.SILENT_S.most):
                is_outcome, value = answer
                if is_outcome:
                    return value
                advance(value)
            error = _ended(process.wait())
        except queue.Empty:
            error = JobLostError(f"no frame of it came for {limits.SILENT_S.most} s. It may be damaged.")
        self.stop()
        return error

    def _start(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-P", "-m", __name__]
        # Dask sets this for its workers. It makes glibc give every frame's memory back to the kernel.
        env = {name: value for name, value in os.environ.items() if name != "MALLOC_TRIM_THRESHOLD_"}
        process = self._process = subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        answers = self._answers = queue.SimpleQueue[tuple[bool, Any] | None]()

        def listen() -> None:
            with suppress(EOFError, pickle.UnpicklingError):
                while process.stdout:
                    answers.put(pickle.load(process.stdout))
            answers.put(None)

        threading.Thread(target=listen, daemon=True).start()
        return process

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()


def _ended(status: int) -> Exception:
    if status == 1:  # Python's own status for an exception.
        return RuntimeError("a worker process failed outside its job")
    if os.name == "posix" and -status in (signal.SIGKILL, signal.SIGTERM):
        return JobLostError("its process was killed, perhaps for lack of memory. Run the command again.")
    return JobLostError("it crashed the decoder. It may be damaged.")


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve() -> None:
    """Answer each job with fractions done, and then its outcome."""
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not get into the pipe.
    untold, told_at = 0.0, 0.0

    def advance(fraction: float) -> None:
        nonlocal untold, told_at
        untold += fraction
        if time.monotonic() - told_at > REPORT_EVERY_S:
            try:
                _send(pipe, (False, untold))
            except OSError:
                os._exit(1)  # The command was killed, and a new one may be at this job already.
            untold, told_at = 0.0, time.monotonic()

    while True:
        work, job, folder, threads = pickle.load(sys.stdin.buffer)
        untold = 0.0
        with suppress(OSError):  # Another machine may lack it, which is no matter to absolute paths.
            os.chdir(folder)
        try:
            outcome = work(job, advance, threads)
        except (HaustraError, OSError) as error:
            outcome = HaustraError(one_line(error))
        except Exception as error:  # Not every exception can be pickled.
            outcome = RuntimeError(f"{type(error).__name__}: {error}")
            outcome.add_note(traceback.format_exc())
        _send(pipe, (True, outcome))


if __name__ == "__main__":
    with suppress(EOFError):
        _serve()
