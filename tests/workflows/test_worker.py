import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from haustra.errors import HaustraError
from haustra.workflows.archive.runners import run_here

pytestmark = pytest.mark.skipif(os.name != "posix", reason="It uses signals")

JOBS = """
import os, time
from haustra.errors import HaustraError

def work(code, advance, threads):
    return eval(code)

def fail(error):
    raise error

def for_ever(advance):
    while True:
        advance(0.01)
        time.sleep(0.05)
"""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    (tmp_path / "toy_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return __import__("toy_jobs")


def test_each_job_gives_its_outcome_or_an_error_that_blames_the_right_party(jobs):
    codes = [
        "print('noise') or advance(7) or {'folder': os.getcwd()}",
        "fail(HaustraError('bad input'))",
        "1 / 0",
        f"os.kill(os.getpid(), {signal.SIGKILL:d})",
        "os.abort()",
        "lambda: 'not picklable'",
    ]
    done = []
    outcomes = dict(run_here(jobs.work, codes, done.append))
    good, refused, bug, killed, crashed, unsent = (outcomes[code] for code in codes)
    assert good == {"folder": str(Path.cwd())}
    assert (type(refused), str(refused)) == (HaustraError, "bad input")
    assert type(bug) is type(unsent) is RuntimeError and "ZeroDivisionError" in str(bug)
    assert "was killed" in str(killed) and "crashed" in str(crashed)
    assert min(done) >= 0 and sum(done) == pytest.approx(len(codes))


def test_a_worker_ends_when_a_script_with_no_main_guard_is_killed(jobs):
    Path("script.py").write_text(
        "import toy_jobs\nfrom haustra.workflows.archive.runners import run_here\n"
        "list(run_here(toy_jobs.work, ['for_ever(advance)'], lambda done: print(done, flush=True)))"
    )
    with subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE) as parent:
        assert float(parent.stdout.readline()) == 0.01
        (worker,) = psutil.Process(parent.pid).children()
        parent.kill()
    psutil.wait_procs([worker], timeout=10)
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
