import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest
from footage import polyp_view, rows, write_video
from PIL import Image

import haustra
from haustra.errors import HaustraError
from haustra.storage import limits
from haustra.workflows.archive import runners

pytestmark = pytest.mark.skipif(os.name != "posix", reason="It uses signals and named pipes")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", [polyp_view(step) for step in range(20)])


def archive(folder, clip, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, folder / name)
    return folder


def contents(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def stamps(out):
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("*/findings.json")}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (met := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return met


def test_a_tree_gives_a_result_each_an_index_and_a_status_that_tells_of_the_bad_file(
    tmp_path, clip, cli, page
):
    tree = archive(tmp_path / "in", clip, ["a/case.mp4", "b/CASE.MP4", "b/c/#1 & more.mp4"])
    (tree / "bad.avi").write_text("no video")
    (tree / "notes.txt").write_text("not an input")
    cli("detect", tree, "--out", tmp_path / "out", "--no-video", status=1)
    assert [row["recording"] for row in rows(tmp_path / "out/findings.csv")] == [
        "#1 & more",
        "case",
        "CASE-2",
    ]
    page.goto((tmp_path / "out/index.html").as_uri())
    assert page.inner_text(".failed").startswith("bad: this is not a video")
    page.click("text=#1 & more")
    assert page.locator(".card").count() == 1


def test_an_input_of_the_same_name_in_a_later_run_overwrites_nothing(tmp_path, clip):
    tree = archive(tmp_path, clip, ["a/case.mp4"])
    write_video(tree / "b/case.mp4", [polyp_view()] * 4)
    names = [haustra.detect(tree / folder, tmp_path / "out", video=False)[0].name for folder in "abba"]
    assert names == ["case", "case-2", "case-2", "case"]


def test_only_what_changed_is_done_again_and_results_are_never_inputs(tmp_path, clip):
    tree, out = archive(tmp_path, clip, ["a.mp4", "b.mp4"]), tmp_path / "out"
    haustra.detect(tree, out)
    first = stamps(out)
    write_video(tree / "b.mp4", [polyp_view()] * 4)
    os.utime(tree / "a.mp4", (0, 0))
    assert [(result.name, result.summary.frames) for result in haustra.detect(tree, out)] == [
        ("a", 20),
        ("b-2", 4),
    ]
    assert stamps(out).items() > first.items()
    haustra.detect(tree / "a.mp4", out, min_score=0.2)
    assert stamps(out)["a"] != first["a"]


def test_a_rerun_after_a_kill_ends_as_a_clean_run_does(tmp_path, clip):
    tree = archive(tmp_path / "in", clip, [f"{number}.mp4" for number in range(5)])
    haustra.detect(tree, tmp_path / "clean")
    command = [sys.executable, "-m", "haustra", "detect", tree, "--out", tmp_path / "killed"]
    with subprocess.Popen(command, start_new_session=True) as process:
        wait_until(
            lambda: (
                stamps(tmp_path / "killed")
                and any(tmp_path.glob("killed/*/.unfinished-*/draft/annotated.mp4"))
            )
        )
        os.killpg(process.pid, signal.SIGKILL)
    assert len(stamps(tmp_path / "killed")) < 5
    haustra.detect(tree, tmp_path / "killed")
    assert contents(tmp_path / "killed") == contents(tmp_path / "clean")


def decoders():
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # It ended since it was listed.
            found += [child] * ("archive.worker" in str(child.cmdline()))
    return found


def test_a_file_that_hangs_the_decoder_costs_no_other_its_result(tmp_path, clip, monkeypatch):
    monkeypatch.setattr(limits, "SILENT_S", limits.Limit(8, "seconds"))
    os.mkfifo(tmp_path / "stuck.mp4")
    stuck, good = haustra.detect([tmp_path / "stuck.mp4", clip], tmp_path / "out", video=False)
    assert "no frame of it came" in stuck.error
    assert len(good.findings) == 1
    assert not decoders()


def test_a_file_that_crashes_the_decoder_costs_no_other_its_result(tmp_path, clip, monkeypatch):
    monkeypatch.setattr(runners, "MOST_PROCESSES", 1)  # So the one decoder is the one that reads the pipe.
    os.mkfifo(tmp_path / "fatal.mp4")

    def crash_its_reader():
        with (tmp_path / "fatal.mp4").open("wb"):
            (reader,) = decoders()
            reader.send_signal(signal.SIGSEGV)
            wait_until(lambda: reader not in decoders())

    threading.Thread(target=crash_its_reader, daemon=True).start()
    fatal, good = haustra.detect([tmp_path / "fatal.mp4", clip], tmp_path / "out", video=False)
    assert "crashed the decoder" in fatal.error
    assert len(good.findings) == 1


def test_pseudonyms_replace_every_name_and_stay_the_same(tmp_path, clip, cli):
    tree = archive(tmp_path / "Surname", clip, ["Surname.mp4"])
    Image.fromarray(polyp_view()).save(tree / "Surname 1.png")
    for broken in ("Surname 2.png", "Surname.avi"):
        (tree / broken).write_text("broken")
    command = ("detect", tree, "--out", tmp_path / "out", "--pseudonyms", tmp_path / "key.csv")
    done = cli(*command, status=1)
    assert "Surname" not in done.stdout + done.stderr + str(contents(tmp_path / "out"))
    key = {row["pseudonym"]: row["path"] for row in rows(tmp_path / "key.csv")}
    found = rows(tmp_path / "out/findings.csv")
    assert {key[row["file"] or row["recording"]] for row in found} == {
        str(tree / "Surname.mp4"),
        str(tree / "Surname 1.png"),
    }
    assert (tmp_path / "key.csv").stat().st_mode & 0o077 == 0
    assert "2 of 3 are done" in cli(*command, status=1).stderr
    with pytest.raises(HaustraError, match="outside"):
        haustra.detect(tree, tmp_path / "out", pseudonyms=tmp_path / "out/key.csv")


def test_a_disk_that_takes_no_more_gives_one_line_and_leaves_nothing(tmp_path, clip, cli):
    def shrink_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = cli("detect", clip, "--out", tmp_path, status=1, preexec_fn=shrink_the_disk, env=environment)
    assert len(done.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_cluster_finishes_although_a_worker_is_killed(tmp_path, clip):
    distributed = pytest.importorskip("distributed")
    tree = archive(tmp_path / "in", clip, [f"{number}.mp4" for number in range(6)])
    haustra.detect(tree, tmp_path / "here", video=False)
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        victim = psutil.Process(cluster.workers[0].pid)
        killer = threading.Thread(target=lambda: wait_until(victim.children) and victim.kill())
        killer.start()
        haustra.detect(tree, tmp_path / "there", video=False, scheduler=cluster.scheduler_address)
        killer.join()
    assert not victim.is_running()
    assert contents(tmp_path / "there") == contents(tmp_path / "here")
