"""A process that runs jobs, so that a decoder that crashes or hangs takes only one input with it.

It reads a job a line, and answers with lines of JSON: a share of the job done, or at the end a message,
which is empty if all went well.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from haustra.detection.analysis import Settings
from haustra.detection.detector import Detector
from haustra.storage import limits
from haustra.storage.files import sweep
from haustra.video.sources import open_source
from haustra.workflows.archive.job import Job, Options, run_job

REPORT_EVERY_S = 0.5


class Worker:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._process: subprocess.Popen[str] | None = None

    def run(self, job: Job, advance: Callable[[float], None] = lambda share: None) -> str:
        """Returns what went wrong, or nothing. `advance` is told each share of the job that is done."""
        process = self._process or self._start()
        assert process.stdin
        with suppress(BrokenPipeError):
            print(json.dumps(asdict(job)), file=process.stdin, flush=True)
        try:
            while line := self._lines.get(timeout=limits.SILENT_S.most):
                if isinstance(answer := json.loads(line), str):
                    return answer
                advance(answer)
            problem = "it crashed the decoder"
        except queue.Empty:
            problem = f"no frame of it came for {limits.SILENT_S.most} s"
        self.stop()
        sweep(Path(job.folder))
        return f"{job.path}: {problem}. It is probably damaged."

    def _start(self) -> "subprocess.Popen[str]":
        command = [sys.executable, "-P", "-m", __name__, str(self._threads)]
        # Dask sets this for its workers. It makes glibc give every frame's memory back to the kernel.
        env = {name: value for name, value in os.environ.items() if name != "MALLOC_TRIM_THRESHOLD_"}
        process = self._process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        lines = self._lines = queue.SimpleQueue[str]()

        def listen() -> None:
            for line in process.stdout or ():
                lines.put(line)
            lines.put("")

        threading.Thread(target=listen, daemon=True).start()
        return process

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()


def _answer(value: float | str) -> None:
    try:
        print(json.dumps(value), flush=True)
    except BrokenPipeError:
        os._exit(1)  # The command was killed, and a new one may be at this job already.


def _reporter(frame_count: int) -> Callable[[float], None]:
    done, told, told_at = 0.0, 0.0, time.monotonic()

    def advance(frames: float) -> None:
        nonlocal done, told, told_at
        done = min(done + frames / max(frame_count, 1), 1.0)
        if time.monotonic() - told_at > REPORT_EVERY_S:
            _answer(done - told)
            told, told_at = done, time.monotonic()

    return advance


def _serve(threads: int) -> None:
    loaded, detector = None, None
    for line in sys.stdin:
        sent = json.loads(line)
        options = Options(**sent["options"] | {"settings": Settings(**sent["options"]["settings"])})
        job = Job(**sent | {"options": options})
        try:
            if not detector or options != loaded:
                loaded, detector = options, Detector(options.model, options.device)
            source = open_source(Path(job.path), options.fps)
            run_job(job, source, detector, _reporter(source.frame_count), threads)
        except Exception as error:
            _answer(job.explain(error))
        else:
            _answer("")


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
