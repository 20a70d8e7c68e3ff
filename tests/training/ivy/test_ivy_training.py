import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from footage import clear_view, rows, write_stills, write_video

torch = pytest.importorskip("torch")

import haustra
from haustra.detection.boxes import NOTHING
from haustra.detection.second_look import SecondLook
from haustra.evaluation.matching import Matches
from haustra.runtime.model import Model
from haustra.training.ivy import loop, recipes
from haustra.training.ivy.export import model_file
from haustra.training.ivy.networks import large
from haustra.training.ivy.networks.base import GroundTruth, imagenet_backbone
from haustra.training.ivy.networks.weights import inherit
from haustra.training.ivy.run import Run, fit

TINY = replace(recipes.DEFAULT, size_px=64, early_size_px=64, stills_per_step=4, clear_per_step=1)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    clear = write_video(folder / "clear.mp4", [clear_view(step / 8) for step in range(12)])
    return haustra.TrainingData(
        write_stills(folder, 24), clear, validation=write_stills(folder / "more", 8, seed=1)
    )


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    """Random weights in timm's layout, so that no test downloads."""
    import timm
    from safetensors.torch import save_file

    from haustra.training.ivy.networks.small import BACKBONE

    path = tmp_path_factory.mktemp("backbone") / "model.safetensors"
    save_file(timm.create_model(BACKBONE).state_dict(), path)
    return path


def test_a_run_that_is_killed_and_resumed_ends_with_the_very_same_weights(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(loop, "LEAST_STEPS_PER_ROUND", 3)
    run = Run(TINY, dataset.gather(TINY, 0).data, ("polyp",), steps=9, seed=1, parent=Model())
    whole = fit(run, tmp_path / "whole")
    assert whole.losses[:, 1].min() > 0  # TCR took part in every step.
    learn, learnt = loop.Trainer._learn, []

    def dying(trainer, batch):
        learnt.append(trainer.step)
        if len(learnt) == 5:
            raise KeyboardInterrupt
        learn(trainer, batch)

    monkeypatch.setattr(loop.Trainer, "_learn", dying)
    with pytest.raises(KeyboardInterrupt):
        fit(run, tmp_path / "killed")
    resumed = fit(run, tmp_path / "killed")
    assert learnt == [0, 1, 2, 3, 4, 4, 5, 6, 7, 8]
    torch.testing.assert_close(resumed.average.state_dict(), whole.average.state_dict(), rtol=0, atol=0)
    other = fit(replace(run, seed=2), tmp_path / "killed")
    assert not torch.equal(other.average.score.weight, whole.average.score.weight)


def test_fine_tuning_learns_keeps_classes_and_inherits_terms(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "DEFAULT", replace(TINY, size_px=96, learning_rate=4e-3))
    monkeypatch.setattr(model_file, "LEAST_POLYP_FREE", 0)  # So that it chooses its own threshold.
    trained = haustra.train(replace(dataset, keep_classes=True), tmp_path, steps=60, terms=["Ours: internal"])
    assert trained.validation.ap50 > 0.9
    info = Model(trained.model).info
    assert (info.class_names, info.terms) == (["flat", "stalked"], [*Model().info.terms, "Ours: internal"])
    assert haustra.evaluate(dataset.validation, model=trained.model).sensitivity > 0.7
    assert (tmp_path / "curves.png").exists()


def test_tuning_lowers_no_threshold_without_evidence_and_replaces_no_other_model(
    dataset, tmp_path, monkeypatch
):
    monkeypatch.setattr(recipes, "DEFAULT", replace(TINY, to_int8=None))
    monkeypatch.setattr(Matches, "operating_point", lambda matches: 0.1)
    model = haustra.train(dataset, tmp_path, steps=1).model
    assert Model(model).info.threshold == Model().info.threshold
    before = model.read_bytes()
    with pytest.raises(haustra.HaustraError, match=r"model\.onnx: it would be replaced"):
        haustra.train(dataset, tmp_path, steps=2)
    assert model.read_bytes() == before
    monkeypatch.setattr(model_file, "LEAST_POLYP_FREE", 0)
    assert Model(haustra.train(dataset, tmp_path, steps=1).model).info.threshold == 0.1


def test_weights_of_other_layers_are_refused_in_words():
    (network := TINY.network(1, False)).extra = torch.nn.Linear(1, 1)
    with pytest.raises(haustra.HaustraError, match="its layers are not this version's"):
        inherit(network, Model(), ["polyp"])


def test_the_large_network_computes_what_timm_does():
    network, pictures = large.LargeDetector(1, False).eval(), torch.randn(1, 3, 224, 224)
    with torch.no_grad():
        theirs = network.backbone.forward_features(pictures)[:, 1:]
        torch.testing.assert_close(network.features(pictures).top.flatten(2).mT, theirs, atol=1e-4, rtol=0)


def test_a_large_model_teaches_the_default_one_and_hands_on_its_terms(dataset, tmp_path, monkeypatch):
    def narrow(name, pretrained, **options):
        return imagenet_backbone(name, False, embed_dim=96, mlp_ratio=1, **options)

    monkeypatch.setattr(large, "imagenet_backbone", narrow)
    monkeypatch.setattr(recipes, "LARGE", replace(recipes.LARGE, size_px=56, early_size_px=42))
    monkeypatch.setattr(recipes, "DEFAULT", TINY)
    teacher = haustra.train(dataset, tmp_path / "large", recipe="large", steps=4, terms=["Theirs"]).model
    (result,) = haustra.detect(dataset.clear, tmp_path / "out", model=teacher, video=False)
    assert result.summary.frames == 12

    trainer = fit(
        Run(TINY, dataset.gather(TINY, 0).data, ("polyp",), 0, 0, Model(), None, Model(teacher)), tmp_path
    )
    batch = trainer.batches.draw(0, trainer.hardness)
    with torch.no_grad():
        taught, plain = (
            each(batch.pictures, batch.targets)[0] for each in (trainer.average, trainer.average.kept())
        )
    assert taught > plain + 1

    student = haustra.train(dataset, tmp_path / "student", teacher=teacher, steps=2).model
    assert Model(student).info.terms == [*Model().info.terms, "Theirs"]
    inherit(TINY.network(1, False), Model(student), ["polyp"])  # It would refuse the distillation layers.
    for wrong in ({"teacher": student}, {"teacher": teacher, "recipe": "large"}):
        with pytest.raises(haustra.HaustraError, match="a teacher is made by --recipe large"):
            haustra.train(dataset, tmp_path / "wrong", **wrong)


def test_a_tuned_model_keeps_the_second_look_unless_that_costs_accuracy(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "DEFAULT", replace(TINY, size_px=256, to_int8=None))
    assert Model(haustra.train(dataset, tmp_path / "kept", steps=1).model).info.second_look
    monkeypatch.setattr(SecondLook, "__call__", lambda *_: NOTHING)
    assert not Model(haustra.train(dataset, tmp_path / "dropped", steps=1).model).info.second_look


def test_two_processes_train_one_model(dataset, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--local-addr",
        "127.0.0.1",
    ]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    data = ["--stills", dataset.stills, "--clear", dataset.clear, "--validation", dataset.validation]
    command = [*launch, *rendezvous, "-m", "haustra", "train", *data, "--steps", "2", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1
    assert Model(tmp_path / "model.onnx").digest != Model().digest


def test_the_papers_network_trains_with_tcr_at_stride_64_and_its_file_runs_in_detect(
    dataset, tmp_path, monkeypatch
):
    def network(classes, pretrained):
        made = recipes._paper_network(classes, False)
        made.rpn._post_nms_top_n = {"training": 16, "testing": 8}
        for name, weight in made.backbone.named_buffers():
            weight *= 0.1 if name.endswith("bn3.weight") else 1  # Random weights have no norms to tame them.
        return made

    nothing = GroundTruth(torch.zeros(0, 4), torch.zeros(0, dtype=torch.long))
    assert network(1, False)(torch.zeros(2, 128, 128, 3), [nothing])[1].shape == (1, 256, 2, 2)
    small = {
        "size_px": 64,
        "early_size_px": 64,
        "stills_per_step": 2,
        "triplets_per_step": 1,
        "learning_rate": 1e-4,
    }
    monkeypatch.setattr(recipes, "PAPER", replace(recipes.PAPER, network=network, **small))
    trained = haustra.train(dataset, tmp_path, recipe="paper", steps=2)
    (result,) = haustra.detect(
        dataset.clear, tmp_path / "out", model=trained.model, min_score=0.01, video=False
    )
    assert (Model(trained.model).info.recipe, result.summary.frames) == ("paper", 12)
    assert rows(result.folder / "detections.csv")


def test_the_tables_have_the_papers_rows_and_a_second_call_trains_nothing(
    dataset, backbone, tmp_path, monkeypatch
):
    monkeypatch.setattr(recipes, "DEFAULT", TINY)
    options = {"tests": dataset.validation, "seeds": 2, "steps": 1, "backbone": backbone}
    cells = haustra.ablate(dataset, tmp_path, **options)
    assert [(cell.table, cell.seeds) for cell in cells] == [(1, 2)] * 4 + [(2, 1)] * 9
    runs = [json.loads(path.read_text()) for path in (tmp_path / "runs").iterdir()]
    assert len(runs) == 4 * 2 + 7  # Two rows of Table 2 are in Table 1.
    assert cells[0].mean == np.mean([run["tests"][0]["ap50"] for run in runs if run["method"] == "Base"])
    haustra.ablate(dataset, tmp_path, **options | {"seeds": 1}, tables=[1], gamma=2)
    assert len(list((tmp_path / "runs").iterdir())) == len(runs) + 2  # Only the rows with TCR are new.
    with pytest.raises(haustra.HaustraError, match="Table 1"):
        haustra.ablate(dataset, tmp_path, **options, tables=[2], gamma=2)
    monkeypatch.delattr(loop.Trainer, "run")
    assert haustra.ablate(dataset, tmp_path, **options) == cells
