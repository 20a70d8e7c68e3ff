import cv2
import numpy as np
import pytest
from labelled_sets import BOX, mask, put

from haustra.errors import HaustraError
from haustra.labels.read import read_labels

OTHER = [110, 10, 140, 40]


def read(tmp_path, pixels, name="masks/a.png"):
    (image,) = read_labels(put(tmp_path, {"images/a.jpg": 1, name: pixels})).sound().images
    return image


def discs(*centres, radius=30):
    pixels = mask()
    for centre in centres:
        cv2.circle(pixels, centre, radius, 255, -1)
    return pixels


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("masks/a.jpg", mask(BOX, OTHER)),
        ("masks/a.jpg", mask(BOX, OTHER, ink=(255, 0, 0))),
        ("masks/a_mask.png", mask(BOX, OTHER, ink=1)),
        ("masks/a.png", mask(BOX, OTHER, [3, 3, 4, 4], ink=(255, 0, 0))),
        ("masks/a.png", mask(BOX, ink=85) + mask(OTHER)),
        ("Ground Truth/a.tif", mask(BOX, OTHER).astype(np.uint16) * 257),
        ("images/a_mask.png", mask(BOX, OTHER) > 0),
    ],
)
def test_any_kind_of_mask_gives_one_box_a_polyp_and_no_specks(tmp_path, name, pixels):
    image = read(tmp_path, pixels, name)
    np.testing.assert_allclose(image.xyxy, [OTHER, BOX], atol=1)
    assert image.classes == ("polyp", "polyp")


def test_a_folder_of_masks_finds_the_pictures_beside_it(tmp_path):
    put(tmp_path, {"images/a.jpg": 1, "masks/a.png": mask(BOX)})
    assert read_labels(tmp_path / "masks").images[0].path == tmp_path / "images/a.jpg"


def test_a_jpeg_mask_of_noise_alone_is_polyp_free(tmp_path):
    noise = np.random.default_rng(0).integers(0, 8, mask().shape, np.uint8)
    assert read(tmp_path, noise, "masks/a.jpg").xyxy.shape == (0, 4)


def test_a_jpeg_mask_of_zeros_and_ones_is_not_taken_for_polyp_free(tmp_path):
    np.testing.assert_allclose(read(tmp_path, mask(BOX, ink=1), "masks/a.jpg").xyxy, [BOX], atol=8)


@pytest.mark.parametrize("wire", [((0, 60), (160, 60)), ((30, 0), (130, 120)), ((98, 0), (98, 120))])
def test_a_polyp_cut_by_a_snare_wire_is_one_box(tmp_path, wire):
    cut = cv2.line(discs((80, 60)), *wire, 0, 2)
    assert cv2.connectedComponents(cut)[0] == 3
    np.testing.assert_allclose(read(tmp_path, cut).xyxy, [[50, 30, 111, 91]], atol=1)


def test_two_polyps_as_close_as_that_stay_two(tmp_path):
    assert len(read(tmp_path, discs((45, 60), (109, 60))).xyxy) == 2


def test_red_and_green_are_bkais_two_classes(tmp_path):
    image = read(tmp_path, mask(BOX, ink=(255, 0, 0)) + mask(OTHER, ink=(0, 255, 0)))
    assert image.classes == ("non-neoplastic", "neoplastic")


@pytest.mark.parametrize(("pixels", "cause"), [(255 - mask(BOX), "not black"), (2, "not a mask|not black")])
def test_what_is_no_mask_is_refused(tmp_path, pixels, cause):
    with pytest.raises(HaustraError, match=cause):
        read(tmp_path, pixels)


@pytest.mark.parametrize(
    ("name", "split"),
    [("kvasir-seg", "stills-train"), ("bkai-neopolyp", "stills-val"), ("polypgen-stills", "stills-train"),
     ("cvc-clinicdb", "clinicdb-test")],
)  # fmt: skip
def test_real_masks_give_the_boxes_of_the_coco_splits(data, tmp_path, name, split):
    expected = [image for image in read_labels(data / f"{split}.json").images if name in image.path.parts]
    expected = {image.path.name: image for image in (*expected[:10], *expected[::20])}
    for image in expected.values():
        for file in (image.path, *(data / name / "masks").glob(f"{image.path.stem}[._]*")):
            (link := tmp_path / file.relative_to(data)).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
    found = read_labels(tmp_path).sound().images
    assert {image.path.name: (sorted(image.xyxy.tolist()), image.group) for image in found} == {
        name: (sorted(image.xyxy.tolist()), image.group) for name, image in expected.items()
    }


@pytest.mark.parametrize(
    ("name", "inks"),
    [
        ("a.png", (1, 2)),
        ("a.png", (128, 255)),
        ("a.png", ((128, 0, 0), (0, 0, 128))),
        ("a.jpg", ((255, 0, 0), (0, 255, 0))),
    ],
)
def test_touching_polyps_in_two_colours_are_two(tmp_path, name, inks):
    beside = [80, 40, 120, 80]
    pixels = mask(BOX, ink=inks[0]) + mask(beside, ink=inks[1])
    np.testing.assert_allclose(read(tmp_path, pixels, f"masks/{name}").xyxy, [BOX, beside], atol=2)


def test_a_soft_edge_or_vocs_border_is_no_second_polyp(tmp_path):
    assert len(read(tmp_path, cv2.GaussianBlur(discs((80, 60)), (9, 9), 0)).xyxy) == 1
    bordered = mask([35, 25, 85, 95], ink=(224, 224, 192))
    bordered[30:90, 40:80] = 128, 0, 0
    assert read(tmp_path, bordered).xyxy.tolist() == [BOX]


def test_a_folder_of_instrument_masks_is_never_read_as_polyps(tmp_path):
    with pytest.raises(HaustraError, match="a mask of instrument"):
        read(tmp_path, mask(BOX), "masks/instrument/a.png")
