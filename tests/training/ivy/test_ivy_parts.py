from dataclasses import replace

import cv2
import numpy as np
import pytest
from footage import clear_view, polyp_view, write_video
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from haustra.detection.boxes import ious
from haustra.errors import HaustraError
from haustra.labels.footage import Interval
from haustra.training.ivy import loop
from haustra.training.ivy.data import clips
from haustra.training.ivy.data.augment import Augmented, flipped, moved, photometric
from haustra.training.ivy.data.batches import Batches
from haustra.training.ivy.data.distractors import covered, litter
from haustra.training.ivy.data.instruments import insert, read_instruments
from haustra.training.ivy.data.mixup import mixup_det, parse_mixup
from haustra.training.ivy.data.samples import Sample, TrainingSamples, from_jpeg, to_jpeg
from haustra.training.ivy.distillation import DISTILLED_CHANNELS, Projection, Student
from haustra.training.ivy.losses.coherence import temporal_coherence
from haustra.training.ivy.networks.layers import HEADS, Attention
from haustra.training.ivy.recipes import DEFAULT, PAPER
from haustra.video.sources import open_source


@pytest.mark.parametrize(
    ("text", "mean"), [("beta:0.05", 0.05 / 1.1), ("beta:0.5", 0.25), ("discrete:0.5:0.2", 0.1)]
)
def test_lambda_has_the_papers_distribution(text, mean):
    random, mixup = np.random.default_rng(0), parse_mixup(text)
    assert np.mean([mixup.draw(random) for _ in range(20_000)]) == pytest.approx(mean, abs=0.006)


def test_lambda_is_the_frames_weight():
    assert mixup_det(np.full((2, 2, 3), 200, np.uint8), np.zeros((2, 2, 3), np.uint8), 0.1).max() == 180


def test_coherence_is_zero_on_a_straight_line_and_one_at_a_right_angle():
    start, change = torch.randn(2, 3, 8, 4, 4, generator=torch.Generator().manual_seed(0))
    assert temporal_coherence(start, start + change, start + 2 * change).item() == pytest.approx(0, abs=1e-6)
    first, second = torch.eye(2).reshape(2, 1, 2, 1, 1)
    assert temporal_coherence(first, second, first).item() == pytest.approx(1)


def test_the_papers_schedule_drops_after_epochs_15_and_21():
    rates = [PAPER.learning_rate * PAPER.schedule((epoch + 0.5) / 26) for epoch in (15, 16, 21, 22, 25)]
    assert rates == pytest.approx([1e-2, 1e-3, 1e-3, 1e-4, 1e-4])


@pytest.mark.parametrize(("recipe", "kernels", "biases"), [(PAPER, 1e-4, 1e-4), (DEFAULT, 0.05, 0)])
def test_only_the_papers_recipe_decays_biases(recipe, kernels, biases):
    groups = recipe.optimiser(loop._groups(DEFAULT.network(1, False), recipe)).param_groups
    decays = {(weight.ndim, group["weight_decay"]) for group in groups for weight in group["params"]}
    assert decays == {(4, kernels), (1, biases)}


@pytest.mark.parametrize("wrap", [lambda network: network, Student])
def test_only_the_backbone_learns_slowly(wrap):
    groups = loop._groups(wrap(network := DEFAULT.network(1, False)), DEFAULT)
    slow = {weight for group in groups if group["pace"] < 1 for weight in group["params"]}
    assert slow == {weight for weight in network.backbone.parameters() if weight.requires_grad}


def test_attention_computes_what_torch_does():
    torch.manual_seed(0)
    layer, features = Attention(16).eval(), 4 * torch.randn(2, 16, 3, 5)
    with torch.no_grad():
        parts = layer.ask(features).reshape(2, 3, HEADS, -1, 15).mT.unbind(1)
        heard = torch.nn.functional.scaled_dot_product_attention(*parts).mT.reshape(features.shape)
        torch.testing.assert_close(layer(features), features + layer.answer(heard))


def test_a_polyp_in_the_middle_of_a_still_is_often_shown_cut_by_each_edge():
    wall = to_jpeg(np.zeros((80, 80, 3), np.uint8))
    sample = Sample(wall, np.array([[0.45, 0.45, 0.55, 0.55]]), np.zeros(1, np.int64))
    random = np.random.default_rng(0)
    xyxy = np.concatenate([moved(sample, 64, random).xyxy for _ in range(1000)])
    assert (xyxy == [0, 0, 64, 64]).mean(axis=0) == pytest.approx([0.15 / 4] * 4, abs=0.015)


def like_video(sample, size, random):
    return photometric(moved(sample, size, random), random)


@given(st.integers(0, 10**6), st.sampled_from([like_video, flipped]))
def test_a_box_stays_on_its_polyp_through_augmentation(seed, augment):
    rgb = cv2.ellipse(np.zeros((320, 320, 3), np.uint8), (110, 190), (60, 40), 0, 0, 360, (255, 255, 255), -1)
    sample = Sample(to_jpeg(rgb), np.array([[50, 150, 170, 230]]) / 320, np.zeros(1, np.int64))
    changed = augment(sample, 256, np.random.default_rng(seed))
    x, y, width, height = cv2.boundingRect(
        (changed.rgb[..., 1] > 0.3 * max(changed.rgb.max(), 60)).view(np.uint8)
    )
    if len(changed.xyxy):
        assert ious(changed.xyxy, np.array([[x, y, x + width, y + height]])) > 0.6
    else:
        assert width * height < 1500


@given(st.integers(0, 10**6), st.integers(0, 120), st.integers(0, 120), st.integers(1, 70))
def test_a_polyp_is_gone_with_its_box_or_untouched_by_distractors(seed, x, y, radius):
    rgb = cv2.circle(np.full((128, 128, 3), (200, 110, 40), np.uint8), (x, y), radius, (200, 0, 255), -1)
    box = np.array([[x - radius, y - radius, x + radius + 1, y + radius + 1]], float).clip(0, 128)
    random, polyp = np.random.default_rng(seed), rgb[..., 2] == 255
    litter(littered := Augmented(rgb.copy(), box, np.zeros(1, np.int64)), random)
    assert np.array_equal(littered.rgb[polyp], rgb[polyp])
    hidden = covered(Augmented(rgb.copy(), box, np.zeros(1, np.int64)), random)
    if len(hidden.xyxy):
        assert np.array_equal(hidden.rgb, rgb)
    else:
        assert (hidden.rgb[..., 2] > 200).sum() <= 0.02 * polyp.sum()


def white_square(x, y, side):
    rgb = np.zeros((320, 320, 3), np.uint8)
    rgb[y : y + side, x : x + side] = 255
    return Sample(to_jpeg(rgb), np.array([[x, y, x + side, y + side]]) / 320, np.zeros(1, np.int64))


def drawing(recipe, stills, instruments=()):
    return Batches(TrainingSamples(stills, [], [], instruments), recipe, 10, 0)


def test_a_mosaic_keeps_each_box_on_its_polyp():
    stills = [white_square(40, 160, 80), white_square(200, 20, 40)]
    batch = drawing(replace(PAPER, early_size_px=160, mosaic_fraction=1), stills).draw(0, np.zeros(0))
    for rgb, target in zip(batch.pictures.numpy(), batch.targets, strict=True):
        boxed = np.zeros((160, 160), bool)
        for left, top, right, bottom in np.rint(target.xyxy.numpy()).astype(int):
            boxed[top:bottom, left:right] = True
        assert len(target.xyxy) == 4
        assert np.array_equal(boxed, rgb[..., 0] > 127)


@given(st.integers(0, 10**6))
def test_an_instrument_comes_in_from_a_side_and_hides_little_of_a_polyp(seed):
    rod, random = np.full((100, 20, 4), 255, np.uint8), np.random.default_rng(seed)
    insert(
        empty := Augmented(
            np.zeros((128, 128, 3), np.uint8), np.zeros((0, 4)), np.zeros(0), np.ones((8, 8, 2))
        ),
        rod,
        random,
    )
    assert (empty.hints[..., 0] == 0)[empty.rgb[..., 0].reshape(8, 16, 8, 16).mean(axis=(1, 3)) > 128].all()
    x, y, width, height = cv2.boundingRect(empty.rgb[..., 0])
    assert width * height > 0
    assert min(x, y, 128 - x - width, 128 - y - height) == 0
    boxes = np.array([[x, y, x + 20, y + 20] for x in (5, 55, 105) for y in (5, 55, 105)])
    insert(full := Augmented(np.zeros((128, 128, 3), np.uint8), boxes, np.zeros(9)), rod, random)
    assert max((full.rgb[b:d, a:c, 0] > 200).mean() for a, b, c, d in boxes) < 0.35


def test_instruments_reach_a_picture_in_five():
    batches = drawing(PAPER, [], [np.full((100, 20, 4), 255, np.uint8)])
    black, random = Sample(white_square(0, 0, 0).jpeg), np.random.default_rng(0)
    assert 0.14 < np.mean([batches.shown(black, 64, random).rgb.any() for _ in range(400)]) < 0.26


def test_a_cut_out_is_cropped_and_anything_else_is_refused_by_name(tmp_path):
    with pytest.raises(HaustraError, match="no PNG"):
        read_instruments(tmp_path)
    bgra = np.zeros((40, 30, 4), np.uint8)
    bgra[10:, 5:15] = 255, 0, 0, 255
    bgra[10, 5] = 0
    cv2.imwrite(str(tmp_path / "sheath.PNG"), bgra)
    (rgba,) = read_instruments(tmp_path)
    assert (rgba.shape, rgba[-1, -1].tolist()) == ((30, 10, 4), [0, 0, 255, 255])
    for content in (cv2.imencode(".png", bgra[..., :3])[1], cv2.imencode(".png", bgra * 0)[1], b"text"):
        (tmp_path / "wrong.png").write_bytes(content)
        with pytest.raises(HaustraError, match=r"wrong\.png"):
            read_instruments(tmp_path)


@given(st.integers(0, 10**6))
def test_hints_stay_on_what_they_describe_and_go_with_a_covered_polyp(seed):
    rgb = cv2.rectangle(np.full((320, 320, 3), 120, np.uint8), (60, 140), (139, 219), (255, 255, 255), -1)
    hints = np.dstack([cv2.resize(rgb[..., 0], (16, 16), interpolation=cv2.INTER_AREA)] * 8).astype(
        np.float16
    )
    sample = Sample(to_jpeg(rgb), np.array([[60, 140, 140, 220]]) / 320, np.zeros(1, np.int64), hints)
    changed = moved(sample, 256, random := np.random.default_rng(seed))
    coarse = cv2.resize(changed.rgb, (16, 16), interpolation=cv2.INTER_AREA)[..., 0]
    assert np.abs(changed.hints[..., -1] - coarse).mean() < 6
    if len(changed.xyxy) and not len((hidden := covered(changed, random)).xyxy):
        assert hidden.hints.max() < 160


def test_hints_keep_the_strongest_features_at_unit_size():
    spreads = torch.tensor([3.0] * DISTILLED_CHANNELS + [0.01] * 30)
    features = 5 + spreads * torch.randn(20, 16, 16, len(spreads), generator=torch.Generator().manual_seed(0))
    hints = Projection(features)(features).astype(float)
    assert (hints.mean(), hints.std()) == pytest.approx((0, 1), abs=0.01)
    assert Projection(features).axes[DISTILLED_CHANNELS:].abs().max() < 0.001


def test_a_still_in_four_loses_its_polyp_when_tuning():
    wall = to_jpeg(np.full((80, 80, 3), 150, np.uint8))
    sample = Sample(wall, np.array([[0.4, 0.4, 0.6, 0.6]]), np.zeros(1, np.int64))
    random, batches = np.random.default_rng(0), drawing(DEFAULT.for_tuning(), [])
    assert 0.18 < np.mean([not len(batches.shown(sample, 64, random).xyxy) for _ in range(300)]) < 0.32


def brightness(sample):
    return from_jpeg(sample.jpeg)[..., 0].mean()


def test_no_triplet_spans_a_cut_a_gap_or_the_end_of_an_interval(tmp_path):
    def triplets(pictures, end_s=99, **options):
        source = open_source(write_video(tmp_path / "a.mkv", pictures, **options))
        return len(clips.draw_clips([Interval(source, "clear", 0, end_s)], 64)[1])

    steady = [polyp_view(step) for step in range(3)]
    assert triplets(steady) == 1
    assert triplets([*steady[:2], clear_view(9)]) == 0
    assert triplets(steady, times_ms=[0, 40, 400]) == 0
    assert triplets(steady, end_s=0.07) == 0


def test_long_video_is_sampled_in_bursts_and_only_clear_time_gives_clear_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "DECODED_FRAMES", 60)
    view = cv2.resize(polyp_view(), (138, 120))
    source = open_source(
        write_video(tmp_path / "a.mp4", [view // 2] * 240 + [view] * 260 + [view // 2] * 250, g="25")
    )
    stretches = [
        Interval(source, "polyp", 0, 9.6),
        Interval(source, "clear", 9.6, 20),
        Interval(source, "unlabelled", 20),
    ]
    frames, triplets = clips.draw_clips(stretches, 64)
    assert 5 <= len(frames) <= 10
    assert min(map(brightness, frames)) > 120
    assert len(triplets) == 15


@pytest.mark.parametrize(("mixup", "grey"), [("none", 255), ("discrete:0.2:1", 204)])
def test_mixup_det_blends_a_clear_frame_into_each_still_and_keeps_its_box(mixup, grey):
    data = TrainingSamples([white_square(0, 0, 320)], [Sample(white_square(0, 0, 0).jpeg)], [])
    recipe = replace(PAPER, early_size_px=64, mixup=parse_mixup(mixup))
    batch = Batches(data, recipe, 10, 0).draw(0, np.zeros(1))
    assert batch.pictures.unique().tolist() == [grey]
    assert [target.xyxy.tolist() for target in batch.targets] == [[[0, 0, 64, 64]]] * recipe.stills_per_step
