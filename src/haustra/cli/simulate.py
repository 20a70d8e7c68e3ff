"""`haustra simulate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def simulate(
    out: Annotated[Path, Option(help="The recording's folder.")],
    plan: Annotated[
        Path | None, Argument(help="A plan's folder. Without one, the seed makes a colon.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Draws the mechanics and all else.")] = 0,
    sensors: Annotated[int, Option(min=3, max=32, help="Along the shaft.")] = 10,
    spacing: Annotated[float, Option(min=20, max=300, help="Between sensors, in mm.")] = 150,
    rate: Annotated[float, Option(min=1, max=100, help="Frames a second.")] = 10,
    reference: Annotated[bool, Option(help="Fix a reference sensor to the patient.")] = True,
    landmarks: Annotated[bool, Option(help="Touch landmarks for the registration.")] = True,
) -> None:
    """Record a colonoscopy in the digital phantom, with the truth beside it."""
    from haustra.workflows import simulate as workflow

    tracker = workflow.Tracker(sensors, spacing, rate, reference=reference)
    truth = workflow.simulate(plan, out, seed, tracker=tracker, landmarks=landmarks).truth
    print(f"{out}: {len(truth.time_s)} simulated frames over {truth.time_s[-1]:.0f} s.")
    print(f"Next: haustra navigate {plan or out / 'plan'} {out} --out {out / 'navigation'}")


def register(app: typer.Typer) -> None:
    app.command()(simulate)
