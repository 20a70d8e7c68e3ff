import pytest
from labelled_sets import put

from haustra.errors import HaustraError
from haustra.labels.classes import kind_of
from haustra.labels.read import read_labels


def table(folder, *classes):
    rows = [f"{at}.png,{name},40,30,80,90" for at, name in enumerate(classes)]
    put(folder, {f"{at}.png": at for at in range(len(classes))})
    return put(folder, {"t.csv": "\n".join(["file,class,x1,y1,x2,y2", *rows])})


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (
            "polyp",
            ["Polyp", "polyps", "pólipo", "息肉", "non-neoplastic", "adenomatous", "SSL", "0-IIa", "Is"],
        ),
        ("other", ["instrument", "Bubbles", "specularity", "biopsy_forceps", "not a polyp", "no_polyp"]),
        ("unclear", ["1", "object", "polyp forceps", "polypectomy snare", "capillary"]),
    ],
)
def test_a_name_tells_what_it_can(kind, names):
    assert {name: kind_of(name) for name in names} == dict.fromkeys(names, kind)


def test_boxes_that_are_no_polyps_are_left_out_and_counted(tmp_path):
    labels = read_labels(table(tmp_path, "polyp", "instrument", "Instrument", "bubbles")).sound()
    assert [image.classes for image in labels.images] == [("polyp",), (), (), ()]
    assert "'instrument', on 2 of the boxes" in labels.faults[0].problem


def test_an_unclear_class_is_refused_until_the_user_chooses(tmp_path):
    with pytest.raises(HaustraError, match=r"'0'.*may or may not be a polyp.*--polyp-class"):
        read_labels(table(tmp_path, "0", "1")).sound()
    assert [len(image.xyxy) for image in read_labels(tmp_path, None, ["1"]).sound().images] == [0, 1]


@pytest.mark.parametrize(("classes", "chosen"), [(["instrument"], []), (["polyp", "roi"], ["plyp"])])
def test_labels_with_no_class_of_polyps_make_no_image_polyp_free(tmp_path, classes, chosen):
    with pytest.raises(HaustraError, match="none of its classes"):
        read_labels(table(tmp_path, *classes), None, chosen).sound()
