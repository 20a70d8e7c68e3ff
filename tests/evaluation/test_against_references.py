"""`evaluate` on random COCO files, beside the two packages that define its figures."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import haustra
from haustra.evaluation import bootstrap


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(bootstrap, "DRAWS", 2)


def evaluated(folder, coco, results, **options):
    (folder / "labels.json").write_text(json.dumps(coco))
    (folder / "results.json").write_text(json.dumps(results))
    return haustra.evaluate(folder / "labels.json", detections=folder / "results.json", **options)


def random_coco(seed):
    """Boxes on a coarse grid and few scores, so that overlaps and ranks tie. Some boxes overhang."""
    random = np.random.default_rng(seed)
    ids = random.permutation(200)[:12].tolist()
    ids = [f"i{each}" for each in ids] if seed % 4 == 0 else ids
    categories = [{"id": 9, "name": "adenoma"}, {"id": 2, "name": "hyperplastic"}]

    def boxes(image, count):
        sides = 10 * np.hstack([random.integers(-1, 3, (count, 2)), random.integers(4, 7, (count, 2))])
        return [
            {"image_id": image, "category_id": int(random.choice([9, 2])), "bbox": each}
            for each in sides.tolist()
        ]

    truths = [box for image in ids for box in boxes(image, random.integers(5))]
    results = [
        box for image in ids for box in boxes(image, random.choice([0, 3, 8, 130], p=[0.1, 0.4, 0.4, 0.1]))
    ]
    for box, number in zip(truths, random.permutation(len(truths)).tolist(), strict=True):
        box |= {"id": number + 1, "iscrowd": int(random.random() < 0.2), "ignore": int(random.integers(2))}
        box["area"] = float(random.choice([0, 1, 5000, 1e9]))
    for box in results:
        box["score"] = int(random.integers(-1, 8)) / 5
    random.shuffle(truths), random.shuffle(results)
    images = [{"id": each, "file_name": f"image-{each}.jpg", "width": 70, "height": 70} for each in ids]
    return {"info": {}, "images": images, "annotations": truths, "categories": categories}, results


@pytest.mark.parametrize("seed", range(40))
def test_ap_is_that_of_pycocotools_with_all_classes_as_one(tmp_path, seed):
    ours = evaluated(tmp_path, *random_coco(seed))
    truth = COCO(tmp_path / "labels.json")
    reference = COCOeval(truth, truth.loadRes(str(tmp_path / "results.json")), "bbox")
    reference.params.useCats = 0
    reference.evaluate(), reference.accumulate(), reference.summarize()
    assert (ours.ap50_95, ours.ap50) == pytest.approx(reference.stats[:2], abs=1e-9)


def random_procedures(seed):
    random, images, truths, results = np.random.default_rng(seed), [], [], []
    for video in range(3):
        lesions = {
            f"v{video}_{at}": (random.integers(100), random.integers(20, 150), random.random())
            for at in range(3)
        }
        for frame in np.flatnonzero(random.random(260) < 0.9).tolist():
            name, number = f"v{video}_{frame}", len(images) + 1
            images.append({"id": number, "file_name": f"{name}.jpg", "width": 400, "height": 200})
            images[-1] |= {"sequence": f"v{video}", "frame": frame}
            guesses = [random.uniform(0, 300, 2)] * (random.random() < 0.3)
            for at, (lesion, (start, length, ease)) in enumerate(lesions.items()):
                if start <= frame < start + length:
                    truths.append({"id": len(truths) + 1, "image_id": number, "unique_id": lesion})
                    truths[-1] |= {"category_id": 1, "bbox": [70 * at, 50, 50, 50], "area": 1, "iscrowd": 0}
                    guesses += [random.normal((70 * at, 50), 25)] * (random.random() < ease)
            results += [
                {
                    "image_id": number,
                    "category_id": 1,
                    "bbox": [*corner, 50, 50],
                    "score": random.uniform(0.01, 1),
                }
                for corner in guesses
            ]
    return {
        "info": {},
        "images": images,
        "annotations": truths,
        "categories": [{"id": 1, "name": "lesion"}],
    }, results


@pytest.mark.parametrize("seed", range(4))
def test_true_colons_measures_are_those_of_its_package(tmp_path, seed):
    true_colon = pytest.importorskip("true_colon")
    coco, results = random_procedures(seed)
    ours = evaluated(tmp_path, coco, results, threshold=0.3, fps=30).true_colon
    options = {"id_source": "gt_integer", "tiers": frozenset({"frame", "lesion", "afroc"})}
    matched = true_colon.create_evaluator(**options).match_operating_point(coco, results, target_fpr=0.045)
    assert ours.matched_threshold == matched.threshold
    for figures, threshold in ((ours.at_operating_point, 0.3), (ours.at_matched_rate, matched.threshold)):
        theirs = true_colon.evaluate(coco, results, conf=threshold, conf_grid=(threshold,), **options)
        frame, lesions = theirs.frame, theirs.lesion.summary
        assert {name: each.value for name, each in figures.items()} == pytest.approx(
            {f"frame_{name}": getattr(frame, name) for name in ("tpr", "fpr", "precision", "f1", "f2")}
            | {f"lesions_within_{s}_s": getattr(lesions, f"detected_within_{s}s") / 9 for s in (1, 3, 5)}
            | {f"lesions_detected_{n}_percent": getattr(lesions, f"detected_{n}pct") / 9 for n in (25, 50)}
            | {"lesions_detected": lesions.detected_any / 9, "persistence": lesions.mean_det_fraction}
            | {"latency_frames": lesions.mean_latency_frames, "latency_s": lesions.mean_latency_seconds}
            | {"afroc_sensitivity": theirs.afroc.tpr_loc[0]}
        )
    curve = true_colon.evaluate(coco, results, **options).afroc
    points = [(each["threshold"], each["frame_fpr"], each["afroc_sensitivity"]) for each in ours.afroc]
    np.testing.assert_allclose(
        points, list(zip(curve.conf_thresholds, curve.fpf, curve.tpr_loc, strict=True))[2:]
    )
