"""Training: its speed, fine-tuning, a left-out centre, the paper's Table 1 and its recipe.

python benchmarks/training.py {speed,tuning,centre,trial,paper} DATA WORK [--peer ../peer/bin/python]
"""

import argparse
import logging
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from workload import HAUSTRA, PEER, recording, run

from haustra.labels.footage import read_footage
from haustra.labels.read import read_labels
from haustra.labels.types import Labels
from haustra.labels.write import write_coco
from haustra.training.ivy import recipes
from haustra.training.ivy.ablation import table_1
from haustra.training.ivy.data.clips import draw_clips
from haustra.training.ivy.data.samples import Sample, TrainingSamples, still_samples
from haustra.training.ivy.run import Run, fit

CLASSES = ("polyp",)
VALIDATION, TESTS = ("stills-val", "video-val"), ("kvasir-test", "clinicdb-test", "video-test")
STORED_PX = 400


def stills(data: Path, name: str = "stills-train") -> tuple:
    return read_labels(data / f"{name}.json").images


def dataset(data: Path, images: tuple, side_px: int = 320) -> TrainingSamples:
    footage = read_footage([data / "video-negative-train.json"])
    return TrainingSamples(still_samples(images, CLASSES, side_px), *draw_clips(footage, side_px))


def as_yolo(samples: list[Sample], scratch: Path, name: str = "train") -> None:
    """The peer gets the very pictures that we do: cropped to the field of view, and small."""
    paths = [scratch / "images" / name / f"{number}.jpg" for number in range(len(samples))]
    for kind in ("images", "labels"):
        (scratch / kind / name).mkdir(parents=True)
    for path, sample in zip(paths, samples, strict=True):
        path.write_bytes(sample.jpeg)
        lines = [f"0 {(a + c) / 2} {(b + d) / 2} {c - a} {d - b}\n" for a, b, c, d in sample.xyxy]
        (scratch / "labels" / name / f"{path.stem}.txt").write_text("".join(lines))
    (scratch / "set.yaml").write_text(
        f"path: {scratch}\ntrain: images/train\nval: images/few\nnames: [polyp]\n"
    )
    if name == "train":
        as_yolo(samples[:16], scratch, "few")  # It insists on validating.


def speed(data: Path, work: Path, scratch: Path, peer: Path | None) -> None:
    images, steps = stills(data)[::7], 60
    recipe, ends = replace(recipes.DEFAULT, early_size_px=256), []
    training = Run(recipe, dataset(data, images), CLASSES, steps, 0)
    fit(replace(training, steps=3), scratch)
    started = time.perf_counter()
    trainer = fit(training, scratch, on_round=lambda curves: ends.append(time.perf_counter()))
    seconds = ends[-1] - started
    ours = steps * (recipe.stills_per_step + recipe.clear_per_step + 3 * recipe.triplets_per_step) / seconds
    print(f"ours: {ours:.0f} images a second, of them {steps * recipe.stills_per_step / seconds:.0f} stills")
    print(f"waiting for data: {trainer.waited_s / seconds:.1%}")
    if peer:
        as_yolo(training.data.stills, scratch)
        theirs = float(
            run([peer, PEER, scratch, "train", "set.yaml", 256, torch.get_num_threads()]).output.split()[-1]
        )
        print(f"YOLO26n at 256 px: {theirs:.0f} images a second; ours is {ours / theirs:.1f}x")


def tuning(data: Path, work: Path, scratch: Path, peer: Path | None) -> None:
    """For the time only: the looped clips are not all polyp-free, and the model is thrown away."""
    write_coco(scratch / "stills.json", Labels(stills(data)[::5][:500]))
    video = recording(data, work, 18_000)
    done = run([*HAUSTRA, "train", "--stills", scratch / "stills.json", "--clear", video, "--out", scratch])
    print(f"fine-tuning on 500 stills and 10 minutes of 1080p: {done.wall_s:.0f} s, {done.peak_mb:.0f} MB")


def centre(data: Path, work: Path, scratch: Path, peer: Path | None) -> None:
    """A base model that never saw BKAI, then tuned on 500 of its stills by the default schedule's half."""
    own = [image for image in stills(data) if "bkai" in image.centre]
    base = dataset(data, tuple(image for image in stills(data) if "bkai" not in image.centre))
    validation = stills(data, "stills-val")
    tests = {
        "BKAI, the other stills": [*own[500:], *(image for image in validation if "bkai" in image.centre)],
        "Kvasir validation": [image for image in validation if "bkai" not in image.centre],
        "video-val": stills(data, "video-val"),
    }
    samples = {name: still_samples(images, CLASSES, 320) for name, images in tests.items()}
    trainer = fit(Run(recipes.DEFAULT, base, CLASSES, 800, 0), scratch)
    print(
        "base:",
        {name: round(trainer.validate(each).average_precision(), 3) for name, each in samples.items()},
    )
    weights = trainer.average.state_dict()

    def network(classes: int, pretrained: bool) -> torch.nn.Module:
        made = recipes.DEFAULT.network(classes, False)
        made.load_state_dict(weights)
        return made

    recipe = replace(recipes.DEFAULT.for_tuning(), network=network)
    theirs = replace(base, stills=still_samples(own[:500], CLASSES, 320))
    trainer = fit(Run(recipe, theirs, CLASSES, recipe.steps_for(500) // 2, 0), scratch)
    print(
        "tuned:",
        {name: round(trainer.validate(each).average_precision(), 3) for name, each in samples.items()},
    )


def scorer(data: Path, work: Path) -> Callable[[recipes.Recipe, int], dict[str, np.ndarray]]:
    """From a recipe and a seed to AP50 and sensitivity at 5%, on each split. It goes on after a kill."""
    training = dataset(data, stills(data), STORED_PX)
    splits = {name: still_samples(stills(data, name), CLASSES, STORED_PX) for name in (*VALIDATION, *TESTS)}

    @cache
    def score(recipe: recipes.Recipe, seed: int) -> dict[str, np.ndarray]:
        steps = recipe.steps_for(len(training.stills))
        trainer = fit(Run(replace(recipe, most_rounds=1), training, CLASSES, steps, seed), work)
        judged = {name: trainer.validate(samples) for name, samples in splits.items()}
        return {
            name: np.array([each.average_precision(), each.sensitivity_at(0.05)], float)
            for name, each in judged.items()
        }

    return score


def trial(data: Path, work: Path, scratch: Path, peer: Path | None) -> None:
    """Ivy-Net's Table 1 for ten epochs and two seeds, with γ chosen on validation."""
    score, base = scorer(data, work), replace(recipes.DEFAULT, epochs=10)
    tried = {gamma: score(table_1(gamma)["TCR"].applied_to(base), 0) for gamma in (0.5, 2.0, 8.0)}
    for gamma, figures in tried.items():
        print(f"γ = {gamma}:", *(f"{name} {figures[name][0]:.3f}" for name in VALIDATION), flush=True)
    best = max(tried, key=lambda gamma: sum(tried[gamma][name][0] for name in VALIDATION))
    for method, variant in table_1(best).items():
        for seed in range(2):
            figures = score(variant.applied_to(base), seed)
            print(
                f"{method}, seed {seed}:",
                *(f"{name} {figures[name].round(3)}" for name in (*VALIDATION, *TESTS)),
                flush=True,
            )


def paper(data: Path, work: Path, scratch: Path, peer: Path | None) -> None:
    """The paper's recipe at full size. It needs a GPU."""
    for name, figures in scorer(data, work)(recipes.PAPER, 0).items():
        print(name, figures.round(3))


def main() -> None:
    parts = {part.__name__: part for part in (speed, tuning, centre, trial, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--peer", type=Path)
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("haustra").setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as scratch:
        parts[options.part](options.data.resolve(), options.work.resolve(), Path(scratch), options.peer)


if __name__ == "__main__":
    main()
