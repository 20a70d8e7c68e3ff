"""Small stand-ins, laid out as the public sets are."""

import pytest
from labelled_sets import BOX, mask, put, voc

from haustra.labels.read import read_labels

REAL_COLON = voc(BOX, name="lesion", each="<unique_id>001-002_1</unique_id>")
KUMC_PATH = "<path>/data/MICCAI2017_Test/test/3/245.png</path>"
LAYOUTS = {
    "Kvasir-SEG": (
        {"images/a.jpg": 1, "masks/a.jpg": mask(BOX), "kavsir_bboxes.json": '{"a": {"bbox": []}}'},
        [("a", 1, "", "", 0, ())],
    ),
    "CVC-ClinicDB": (
        {
            "Original/25.tif": 1,
            "Original/26.tif": 2,
            "Ground Truth/25.tif": mask(BOX),
            "Ground Truth/26.tif": mask(BOX),
        },
        [("25", 1, "clinicdb-1", "", 0, ()), ("26", 1, "clinicdb-2", "", 0, ())],
    ),
    "bkai-igh-neopolyp": (
        {"train/train/a.jpeg": 1, "train_gt/train_gt/a.jpeg": mask(BOX, ink=(255, 0, 0))},
        [("a", 1, "", "", 0, ())],
    ),
    "PolypGen": (
        {
            "data_C1/images_C1/a.jpg": 1,
            "data_C1/masks_C1/a_mask.jpg": mask(BOX),
            "data_C1/bbox_C1/a_mask.txt": "polyp 1 1 9 9",
            "data_C1/bbox_image_C1/a_mask_bbox.jpg": 1,
            "imagesAll_positive/a.jpg": 1,
            "sequenceData/positive/seq2/images_seq2/b_7.jpg": 2,
            "sequenceData/positive/seq2/masks_seq2/b_7_mask.jpg": mask(),
            "sequenceData/negativeOnly/seq2_neg/c_9.jpg": 3,
        },
        [
            ("a", 1, "", "", 0, ()),
            ("b_7", 0, "seq2", "seq2", 7, ()),
            ("c_9", 0, "seq2_neg", "seq2_neg", 9, ()),
        ],
    ),
    "SUN": (
        {
            "sundatabase_positive_part1/annotation_txt/case70.txt": "a_image0002.jpg 40,30,80,90,0\n",
            "sundatabase_positive_part2/case70/a_image0002.jpg": 1,
            "sundatabase_negative_part1/case1/b1_image0001.jpg": 2,
            "sundatabase_negative_part1/case1/b2_image0001.jpg": 3,
        },
        [
            ("a_image0002", 1, "sun-positive-case70", "sun-positive-case70", 2, ("case70",)),
            ("b1_image0001", 0, "sun-negative-case1", "sun-negative-case1", 0, ()),
            ("b2_image0001", 0, "sun-negative-case1", "sun-negative-case1", 1, ()),
        ],
    ),
    "LDPolypVideo": (
        {
            "TrainValid/Images/1/0001.jpg": 1,
            "TrainValid/Annotations/1/0001.txt": "1\n40 30 80 90\n",
            "Test/Images/101/0001.jpg": 2,
            "Test/Annotations/101/0001.txt": "0\n",
        },
        [
            ("0001", 0, "ldpolypvideo-Test-101", "ldpolypvideo-Test-101", 1, ()),
            ("0001", 1, "ldpolypvideo-TrainValid-1", "ldpolypvideo-TrainValid-1", 1, ()),
        ],
    ),
    "PolypsSet": (
        {
            "train2019/Image/1.jpg": 1,
            "train2019/Annotation/1.xml": voc(BOX, name="adenomatous", more=KUMC_PATH),
            "val2019/Image/6/1.jpg": 2,
            "val2019/Annotation/6/1.xml": voc(),
        },
        [("1", 1, "kumc-MICCAI2017_Test-test-3", "", 0, ()), ("1", 0, "kumc-val-6", "kumc-val-6", 1, ())],
    ),
    "REAL-Colon": (
        {
            "001-002_frames/001-002_18.jpg": 1,
            "001-002_annotations/001-002_18.xml": REAL_COLON,
            "video_info.csv": "unique_video_name,age\n001-002,60\n",
        },
        [("001-002_18", 1, "real-colon-001-002", "real-colon-001-002", 18, ("001-002_1",))],
    ),
    "a hospital": (
        {"patient_7/1.jpg": 1, "patient_7/1.xml": voc(BOX), "P012/1.jpg": 2, "P012/1.xml": voc()},
        [("1", 0, "P012", "", 0, ()), ("1", 1, "patient_7", "", 0, ())],
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_set_is_read_as_downloaded_with_its_videos_and_polyps(tmp_path, name):
    files, expected = LAYOUTS[name]
    labels = read_labels(put(tmp_path / name, files))
    assert not labels.faults
    assert [
        (image.path.stem, len(image.xyxy), image.group, image.sequence, image.frame, image.polyp_ids)
        for image in labels.images
    ] == expected
