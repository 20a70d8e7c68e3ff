"""One training run, from samples to averaged weights: what `train` and `ablate` share."""

import ctypes
import hashlib
import logging
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import torch
import torch.distributed

from haustra.errors import HaustraError
from haustra.progress import log
from haustra.runtime.model import Model
from haustra.training.ivy.data.batches import Batches
from haustra.training.ivy.data.samples import Sample, TrainingSamples
from haustra.training.ivy.distillation import Student, with_hints
from haustra.training.ivy.loop import CurvePoint, Trainer
from haustra.training.ivy.networks.base import Network
from haustra.training.ivy.networks.small import SmallDetector
from haustra.training.ivy.networks.weights import inherit
from haustra.training.ivy.recipes import Recipe

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    data: TrainingSamples
    class_names: tuple[str, ...]
    steps: int
    seed: int
    parent: Model | None = None
    """The model to go on from. Without one, the backbone is ImageNet's."""
    backbone: Path | None = None
    """A local file of ImageNet weights, in place of the download."""
    teacher: Model | None = None
    """A model of the large recipe, for the default network to learn from."""

    def fingerprint(self, processes: int) -> str:
        """Equal for two runs only if one may go on from the other's checkpoint."""
        settings = {name: value for name, value in vars(self.recipe).items() if not callable(value)}
        origin = self.parent.digest if self.parent else self.backbone, self.teacher and self.teacher.digest
        digest = hashlib.sha256(
            repr((settings, self.class_names, self.steps, self.seed, origin, processes)).encode()
        )
        for sample in (
            *self.data.stills,
            *self.data.clear_frames,
            *(now for _, now, _ in self.data.triplets),
        ):
            digest.update(sample.jpeg + sample.xyxy.tobytes() + sample.classes.tobytes())
        for cutout in self.data.instruments:
            digest.update(cutout.tobytes())
        return digest.hexdigest()[:12]

    def network(self) -> Network:
        torch.manual_seed(self.seed)
        logging.getLogger("timm").setLevel(logging.ERROR)  # It reports a backbone's missing classifier.
        if self.parent:
            return inherit(self.recipe.network(len(self.class_names), False), self.parent, self.class_names)
        try:
            return self.recipe.network(len(self.class_names), self.backbone or True)
        except Exception as error:  # The hub's and the file readers' errors share no narrower class.
            raise HaustraError(
                f"The pretrained backbone did not load ({str(error).splitlines()[0][:200]}). "
                "Fetch its model.safetensors on another machine, and give it as --backbone."
            ) from None


def fit(
    run: Run,
    folder: Path,
    validation: Sequence[Sample] = (),
    on_round: Callable[[list[CurvePoint]], object] = lambda curves: None,
) -> Trainer:
    """Train, or go on from this very run's checkpoint in `folder`."""
    _keep_freed_memory()
    with _process_group() as (rank, processes, device):
        checkpoint = folder / f"checkpoint-{run.fingerprint(processes)}.pt"
        if checkpoint.exists():
            log.info("Going on from %s", checkpoint.name)
        data, network = run.data, run.network()
        if run.teacher:
            data, network = with_hints(data, run.teacher, device), Student(cast(SmallDetector, network))
        batches = Batches(data, run.recipe, run.steps, run.seed, rank, processes)
        trainer = Trainer(network, batches, device, checkpoint)
        trainer.run(validation, on_round)
    return trainer


@contextmanager
def _process_group() -> Iterator[tuple[int, int, torch.device]]:
    """This process's rank, the number of processes, and its device. `torchrun` sets the variables."""
    on_gpu = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield 0, 1, device
        return
    if on_gpu:
        torch.cuda.set_device(device)
    torch.distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield torch.distributed.get_rank(), torch.distributed.get_world_size(), device
    finally:
        torch.distributed.destroy_process_group()


def _keep_freed_memory() -> None:
    """glibc would hand every large tensor back to the kernel, and fault it in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, 2**30)
