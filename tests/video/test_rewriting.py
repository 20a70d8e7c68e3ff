import numpy as np
from footage import decoded, write_video

from haustra.video.rewriting import rewrite_video
from haustra.video.writer import writing_video

PICTURES = [np.full((64, 96, 3), 40 + 3 * step, np.uint8) for step in range(60)]


def rewritten(path):
    target = path.with_name("new.mp4")
    rewrite_video(
        path, target, [(1, 1.5)], lambda rgb, time_s: rgb * (not 1 <= time_s <= 1.5), lambda _: None
    )
    return [round(frame.mean()) for frame in decoded(target)]


def test_a_video_that_was_coded_otherwise_is_coded_again_whole(tmp_path):
    levels = rewritten(write_video(tmp_path / "a.mp4", PICTURES, times_ms=range(0, 6000, 100), g="10"))
    expected = [0 if 10 <= step <= 15 else 40 + 3 * step for step in range(60)]
    assert np.abs(np.subtract(levels, expected)).max() <= 4


def test_a_live_video_that_was_cut_off_keeps_what_it_has(tmp_path):
    with writing_video(path := tmp_path / "a.mp4", (96, 64), 10, live=True) as write:
        for step, rgb in enumerate(PICTURES):
            write(rgb, step / 10)
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.rindex(b"mdat") + 30])
    levels = rewritten(path)
    assert (len(levels) >= 55, [step for step, level in enumerate(levels) if level < 5]) == (
        True,
        [*range(10, 16)],
    )
    path.write_bytes(whole[:20])
    rewrite_video(path, tmp_path / "empty.mp4", [], lambda rgb, _: rgb, lambda _: None)
    assert (tmp_path / "empty.mp4").stat().st_size == 0
