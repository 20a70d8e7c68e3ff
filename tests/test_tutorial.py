import re
import shlex
from pathlib import Path

import pytest
from footage import clear_view, polyp_view, write_stills, write_video

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"


def test_the_tutorials_commands_run_as_written(tmp_path, cli):
    pytest.importorskip("torch")
    write_stills(tmp_path / "stills", 14)
    pictures = [clear_view(step / 8) for step in range(25)] + [polyp_view(step) for step in range(25)]
    for prefix in ("", "test-"):
        write_video(tmp_path / f"{prefix}videos/case-1.mp4", pictures)
        (tmp_path / f"{prefix}times.csv").write_text(
            "video,start,end,label\ncase-1,0:00,0:01,clear\ncase-1,0:01,0:02,polyp\n"
        )
    commands = re.findall(r"```sh\nhaustra (.*)\n```", TUTORIAL.read_text(encoding="utf-8"))
    printed = {}
    for name, *options in map(shlex.split, commands):
        printed[name] = cli(name, *options, *["--steps", "2"] * (name == "train"), cwd=tmp_path).stdout
    assert list(printed) == ["check", "train", "evaluate", "detect"]
    assert re.search(r"your model +shipped model", printed["train"])
    assert "model.onnx minus shipped" in printed["evaluate"]
    assert (tmp_path / "results/case-1/report.html").exists()
