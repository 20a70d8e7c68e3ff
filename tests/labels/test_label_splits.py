from dataclasses import replace

import cv2
import numpy as np
import pytest
from labelled_sets import BOX, coco, dicom_still, mucosa, put, video, voc

from haustra.errors import HaustraError
from haustra.labels.duplicates import DUPLICATE_COSINE, duplicate_pairs
from haustra.labels.footage import read_footage
from haustra.labels.read import read_labels
from haustra.labels.splits import find_leaks, split
from haustra.labels.types import Labels
from haustra.training.ivy.data.dataset import gather


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    """Twenty images, and then a recompressed copy of each."""
    files = {f"{at}.png" if at < 20 else f"{at}.jpg": at % 20 for at in range(40)}
    return read_labels(put(tmp_path_factory.mktemp("stills"), {**files, "set.json": coco(*files)})).images


def pairs(leaks):
    return [(leak.training.stem, leak.validation.stem, leak.shared) for leak in leaks]


def test_unrelated_pictures_are_no_leak(stills):
    assert not find_leaks(stills[:10], stills[10:20])


@pytest.mark.parametrize(("field", "shared"), [("group", "patient or recording"), ("sequence", "sequence")])
def test_a_patient_or_sequence_on_both_sides_is_named_once(stills, field, shared):
    marked = [replace(image, **{field: "x"}) for image in stills[:4]]
    assert pairs(find_leaks([stills[9], *marked[:2]], marked[2:])) == [("0", "2", shared)]


def test_a_smaller_copy_on_a_processors_screen_is_a_near_duplicate(stills, tmp_path):
    screen = np.zeros((120, 200, 3), np.uint8)
    screen[15:105, 70:190] = cv2.resize(mucosa(3), (120, 90), interpolation=cv2.INTER_AREA)
    copy = read_labels(put(tmp_path, {"copy.jpg": screen, "copy.txt": ""})).images
    assert pairs(find_leaks(stills[:20], copy)) == [("3", "copy", "image")]


def test_blank_pictures_are_not_duplicates_of_each_other(tmp_path):
    blank = np.full((120, 160, 3), (200, 60, 50), np.uint8)
    first, second = read_labels(
        put(tmp_path, {"a.png": blank, "b.png": blank, "a.txt": "", "b.txt": ""})
    ).images
    assert not find_leaks([first], [second])


def test_a_sheets_patient_is_recognised_in_a_dicom_header(tmp_path):
    dicom_still(tmp_path / "stills/a.dcm", 1, "MRN4711")
    put(
        tmp_path, {"stills/a.xml": voc(BOX), "s.csv": "video,start,end,label,patient\nexam,0,2,clear,MRN4711"}
    )
    footage = read_footage(videos=[video(tmp_path / "exam.mp4", 4)], sheet=tmp_path / "s.csv")
    assert pairs(find_leaks(footage, read_labels(tmp_path / "stills").images)) == [
        ("exam", "a", "patient or recording")
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_automatic_split_keeps_copies_and_patients_together(stills, seed):
    images = [replace(image, group=f"p{at // 2}" if at < 20 else "") for at, image in enumerate(stills)]
    parts = split(images, [], None, seed)
    families = [
        {int(image.path.stem) % 20 // 2 for image in side} for side in (parts.stills, parts.validation)
    ]
    assert len(parts.stills) + len(parts.validation) == 40
    assert families[1] and not families[0] & families[1]


def test_a_held_out_patients_video_is_held_out_too(stills, tmp_path):
    images = [replace(image, group=f"p0{at}") for at, image in enumerate(stills[:6])]
    parts = split(images, read_footage([video(tmp_path / f"p0{at}/exam.mp4", 2) for at in range(6)]), None)
    assert (
        [each.group for each in parts.validation_footage] == [each.group for each in parts.validation] != []
    )
    assert [each.group for each in parts.footage] == [each.group for each in parts.stills]


def test_training_refuses_a_leak_and_names_the_pair(stills):
    with pytest.raises(HaustraError, match=r"25\.jpg: .* near-duplicate of .*5\.png"):
        gather(Labels(stills[:10]), [], Labels((stills[15], stills[25])), 64, seed=0)


def test_the_fast_search_finds_the_pairs_that_comparing_all_does():
    random = np.random.default_rng(0)
    prints = random.standard_normal((2000, 100), np.float32)
    prints[1000:1200] = prints[:200] + 0.3 * random.standard_normal((200, 100))
    prints /= np.linalg.norm(prints, axis=1, keepdims=True)
    expected = np.argwhere(np.triu(prints @ prints.T, 1) > DUPLICATE_COSINE)
    assert len(expected) > 190
    assert duplicate_pairs(prints).tolist() == expected.tolist()


def test_one_real_view_under_two_kinds_of_light_is_found(data):
    names = ("21fbbec5a215f0f235a823d5349ab65a", "7dd17ba487d4878a9bf8a6f4d4987ea3")
    validation, training = (
        [*others[1::100], replace(others[0], path=next((data / "bkai-neopolyp/images").glob(f"{name}.*")))]
        for file, name in zip(("stills-val.json", "stills-train.json"), names, strict=True)
        for others in [read_labels(data / file).images]
    )
    assert pairs(find_leaks(training, validation)) == [(names[1], names[0], "image")]
