"""`haustra ablate`."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError, require_extra
from haustra.evaluation.metrics import BoxMetrics
from haustra.progress import log
from haustra.storage.digests import digest
from haustra.storage.files import StrPath, existing, listed
from haustra.storage.formats import Format
from haustra.storage.outputs import Output
from haustra.storage.tables import write_table
from haustra.workflows.training_data import Paths, TrainingData

FORMAT = Format("haustra-ablation-run", 1)
TABLES = "tables.csv"
FIGURES = ("ap50", "sensitivity_at_5_percent", "false_share")


@dataclass(frozen=True)
class Cell:
    """One figure of one method on one test set, over the seeds."""

    table: int
    method: str
    test: str
    figure: str
    mean: float
    spread: float | None
    """The standard deviation; None with one seed."""
    seeds: int


def ablate(
    data: TrainingData,
    out: StrPath,
    *,
    tests: Paths = (),
    tables: Sequence[int] = (1, 2),
    seeds: int = 3,
    recipe: str = "default",
    steps: int | None = None,
    backbone: StrPath | None = None,
    gamma: float | None = None,
) -> list[Cell]:
    """Train each row of Ivy-Net's Table 1 with `seeds` seeds, and of Table 2 with one, from ImageNet.

    Each is scored on `tests`, or else on held-out data. Finished runs are kept in `out`, and not done again.
    `false_share` is taken at each run's best-F1 score on that test set. `gamma` is TCR's weight in Table 1,
    by default the paper's.
    """
    require_extra("train", "torch", "Training")
    from haustra.training.ivy.ablation import TABLE_2, table_1
    from haustra.training.ivy.data.samples import still_samples
    from haustra.training.ivy.recipes import GAMMA, recipe_named
    from haustra.training.ivy.run import Run, fit

    if not tables or set(tables) - {1, 2}:
        raise HaustraError("The paper has tables 1 and 2. Choose one or both.")
    if gamma is not None and (gamma <= 0 or 1 not in tables):
        raise HaustraError("γ is TCR's weight in Table 1. Give one above 0 with that table, or leave it out.")
    folder, base = Path(out), recipe_named(recipe)
    dataset = data.judged_by(tests).gather(base, seed=0)
    if not dataset.data.clear_frames or not dataset.data.triplets:
        raise HaustraError("The tables need polyp-free video with neighbouring frames. Give some as --clear.")
    sets = {
        str(path): still_samples(data.labels(path).images, dataset.class_names, base.stored_px)
        for path in listed(tests)
    } or {"held out": dataset.validation}
    stamp = hashlib.sha256(
        b"".join(s.jpeg + s.xyxy.tobytes() for each in sets.values() for s in each)
    ).hexdigest()
    steps = steps or base.steps_for(len(dataset.data.stills))
    output = Output(folder, digest(stamp, *(still.jpeg for still in dataset.data.stills)), [TABLES])
    output.check()

    def scored(run: Run, title: str) -> list[dict]:
        path = folder / "runs" / f"{run.fingerprint(1)}-{stamp[:8]}.json"
        if not path.exists():
            log.info("%s, seed %d", title, run.seed)
            trainer = fit(run, path.parent)
            judged = [trainer.validate(samples) for samples in sets.values()]
            figures = [asdict(BoxMetrics.of(matches, matches.best_threshold())) for matches in judged]
            FORMAT.write_json(path, {"method": title, "seed": run.seed, "steps": run.steps, "tests": figures})
            trainer.checkpoint.unlink(missing_ok=True)
        return FORMAT.read_json(path)["tests"]

    cells, weights = [], existing(backbone) if backbone else None
    for table in sorted(set(tables)):
        for method, variant in (table_1(gamma or GAMMA) if table == 1 else TABLE_2).items():
            runs = [
                scored(
                    Run(
                        variant.applied_to(base),
                        dataset.data,
                        dataset.class_names,
                        steps,
                        seed,
                        None,
                        weights,
                    ),
                    method,
                )
                for seed in range(seeds if table == 1 else 1)
            ]
            for number, test in enumerate(sets):
                for figure in FIGURES:
                    if None not in (values := [run[number][figure] for run in runs]):
                        spread = float(np.std(values, ddof=1)) if len(values) > 1 else None
                        cells.append(
                            Cell(
                                table,
                                method,
                                Path(test).stem,
                                figure,
                                float(np.mean(values)),
                                spread,
                                len(values),
                            )
                        )
    with output.writing() as draft:
        write_table(draft / TABLES, [field.name for field in fields(Cell)], map(astuple, cells))
    return cells
