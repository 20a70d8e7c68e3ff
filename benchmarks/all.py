"""Every figure in the docs, one benchmark after another. It takes some hours on two idle cores.

python benchmarks/all.py DATA WORK PEER_PYTHON [NAME...]

PEER_PYTHON has the peers: `pip install ultralytics openvino onnx onnxruntime onnxslim kimimaro`.
Each benchmark's output is also kept, as WORK/NAME.txt. Names choose some of them.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ONE_CORE = "taskset -c 0 {python}"
BENCHMARKS = {
    "accuracy": "{python} accuracy.py {data}",
    "folds": "{python} ../tools/fold_video_val.py {data} {work}",
    "validation": "{python} validation.py {work}/video-held-out.json {data}/stills-val.json"
    " ../src/haustra/runtime/polyps.onnx",
    "redaction": "{python} redaction.py {data}",
    "reidentification": "{python} reidentification.py {data} video-test",
    "tracking": "{python} tracking.py {data}/video-test.json",
    "detect": "{python} detect.py {data} {work} --peer {peer}",
    "codecs": "{python} detect.py {data} {work} codecs --peer {peer}",
    "two-hours": "{python} detect.py {data} {work} long",
    "archive": "{python} archive.py {data} {work}",
    **{f"live-{part}": f"{{python}} live.py {part} {{data}} {{work}}" for part in ("rate", "kills", "demo")},
    "review": "{python} review.py {data} {work}",
    "live-hour": "{python} live.py rate {data} {work} --seconds 3600 --fps 30",
    **{
        f"training-{part}": f"{{python}} training.py {part} {{data}} {{work}} --peer {{peer}}"
        for part in ("speed", "tuning", "centre", "trial", "paper")
    },
    "scaling": "{python} scaling.py {data}",
    "check": ONE_CORE + " check.py 3000 30000",
    "shape": "{python} -m haustra shape evaluate {data}/phantom",
    "shape-accuracy": "{python} shape_accuracy.py {data}/phantom",
    "shape-sen": "{python} shape_sen.py {data}/phantom {work}/sen",
    "shape-speed": ONE_CORE + " shape_speed.py {data}/phantom",
    "shape-markers": "{python} shape_markers.py {data}/tracker/kinect-v2-intrinsics.json",
    "centerline": "{python} centerline.py {data} {peer}",
    "navigation": "{python} navigation.py {data} {work}/plans",
    "navigation-mechanics": "{python} navigation_mechanics.py {data}",
    "navigation-phantom": "{python} navigation_phantom.py {data}",
}


def main(data: str, work: str, peer: str, *names: str) -> int:
    places = {"python": sys.executable, "data": data, "work": work, "peer": peer}
    quoted = {name: shlex.quote(str(Path(place).absolute())) for name, place in places.items()}
    environment, failed = os.environ | {"PYTHONPATH": str(HERE.parent / "tests")}, 0
    Path(work).mkdir(parents=True, exist_ok=True)
    for name in names or BENCHMARKS:
        command = shlex.split(BENCHMARKS[name].format(**quoted))
        done = subprocess.run(
            command, cwd=HERE, env=environment, stdout=subprocess.PIPE, text=True, check=False
        )
        Path(work, f"{name}.txt").write_text(done.stdout)
        print(f"== {name}{', FAILED' * bool(done.returncode)}\n{done.stdout}", flush=True)
        failed += bool(done.returncode)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 3 else __doc__)
