import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled_sets import BOX, SIZE, coco, dicom_still, mask, mucosa, put, voc
from PIL import Image, ImageOps
from PIL.ImageFilter import MedianFilter

from haustra.errors import HaustraError
from haustra.labels.read import read_labels
from haustra.labels.write import write_coco

CVAT = '<annotations><image name="a.jpg" width="160" height="120">{}</image></annotations>'


def labelme(*shapes, **more):
    return json.dumps(
        {"shapes": [{"label": "polyp", **each} for each in shapes], "imagePath": "..\\a.jpg", **more}
    )


def studio(**value):
    result = {"original_width": 160, "original_height": 120, "value": value}
    return json.dumps(
        [{"data": {"image": "/data/upload/3/8f3a21c4-a.jpg"}, "annotations": [{"result": [result]}]}]
    )


FORMATS = {
    "coco": ("set.json", coco("images/a.jpg")),
    "coco from Windows": ("annotations/set.json", coco("C:\\Users\\x\\train\\A.png")),
    "coco polygon": (
        "set.json",
        '{"images": [{"id": "1", "file_name": "a.jpg"}],'
        ' "annotations": [{"image_id": 1, "segmentation": [[40, 30, 80, 50, 60, 90]]}]}',
    ),
    "kvasir": (
        "b.json",
        '{"a": {"bbox": [{"label": "polyp", "xmin": 40, "ymin": 30, "xmax": 80, "ymax": 90}]}}',
    ),
    "voc": ("Annotations/a.xml", voc(BOX, more="<filename>stale.jpg</filename>")),
    "voc at twice the size": ("Annotations/a.xml", voc([80, 60, 160, 180], size=(320, 240))),
    "voc of size 0": ("Annotations/a.xml", voc(BOX, size=(0, 0))),
    "cvat box": (
        "a.xml",
        CVAT.format('<box label="polyp" xtl="40" ytl="30" xbr="80" ybr="90"/><tag label="x"/>'),
    ),
    "cvat turned": ("a.xml", CVAT.format('<box xtl="30" ytl="40" xbr="90" ybr="80" rotation="90"/>')),
    "cvat ellipse": ("a.xml", CVAT.format('<ellipse cx="60" cy="60" rx="20" ry="30"/>')),
    "cvat polygon": ("a.xml", CVAT.format('<polygon points="40,30;80,50;60,90"/>')),
    "cvat mask": ("a.xml", CVAT.format('<mask rle="1" left="40" top="30" width="40" height="60"/>')),
    "yolo": ("labels/a.txt", "0 0.375 0.5 0.25 0.5\n"),
    "yolo with decimal commas": ("labels/a.txt", "0\t0,375\t0,5\t0,25\t0,5\r\n\r\n"),
    "yolo polygon": ("labels/a.txt", "0 0.25 0.25 0.5 0.5 0.3 0.75"),
    "counted": ("Annotations/a.txt", "1\n40 30 80 90\n"),
    "sun": ("annotation_txt/images.txt", "a.jpg 40,30,80,90,0 1,1,9,9,1\n"),
    "roboflow": ("_annotations.txt", "a.jpg 40,30,80,90,1\n"),
    "labelme": ("a.json", labelme({"shape_type": "rectangle", "points": [[80, 90], [40, 30]]})),
    "labelme in parts": (
        "a.json",
        labelme(*({"group_id": 1, "points": [[40, y], [80, y], [60, y + 20]]} for y in (30, 70))),
    ),
    "label studio": ("export.json", studio(x=25, y=25, width=25, height=50, rectanglelabels=["polyp"])),
    "label studio turned": ("export.json", studio(x=50, y=25, width=37.5, height=100 / 3, rotation=90)),
    "label studio polygon": ("export.json", studio(points=[[25, 25], [50, 50], [30, 75]])),
    "label studio ellipse": ("export.json", studio(x=37.5, y=50, radiusX=12.5, radiusY=25)),
    "label studio's coco": ("result.json", coco("images/3/8f3a21c4-a.jpg")),
    "label studio's yolo": ("labels/8f3a21c4-a.txt", "0 0.375 0.5 0.25 0.5"),
    "named": ("bbox/a.txt", "Polyp 40 30 80 90\n"),
    "table": (
        "t.csv",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,320,240,polyp,80,60,160,180\n",
    ),
    "table of corner and size": ("t.csv", "Image;X;Y;Width;Height\na;40,0;30;40;60\n"),
    "table of shares": ("t.csv", "file,label,cx,cy,w,h\na.png,0,0.375,0.5,0.25,0.5\n"),
    "table an image": ("bbox/a.csv", "class_name,xmin,ymin,xmax,ymax\npolyp,40,30,80,90\n"),
}


@pytest.mark.parametrize(("name", "text"), FORMATS.values(), ids=FORMATS)
def test_every_format_gives_the_same_box_as_a_file_and_in_a_tree(tmp_path, name, text):
    put(tmp_path, {"images/a.jpg": 1, name: text})
    for path in (tmp_path, tmp_path / name, (tmp_path / name).parent):
        labels = read_labels(path)
        (image,) = labels.images
        assert (labels.faults, image.path, image.classes) == ((), tmp_path / "images/a.jpg", ("polyp",))
        np.testing.assert_allclose(image.xyxy, [BOX])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", voc([80, 30, 40, 90]), "swapped corners"),
        ("a.xml", voc([40, 30, 40, 90]), "no area"),
        ("a.xml", voc([0.2, 0.2, 0.5, 0.5]), "no area"),
        ("a.xml", voc([155, 30, 300, 90]), "outside the image"),
        ("a.xml", voc(BOX, size=(120, 120)), "120 × 120 pixels, but the image has 160 × 120"),
        ("a.xml", voc(["nan", 1, 2, 3]), "xmin is 'nan'"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY x "y">]><annotation>&x;</annotation>', "entities"),
        ("a.xml", "<a>" * 100_000, "nested too deeply"),
        ("a.xml", "", "not valid XML"),
        ("a.xml", CVAT.format('<points points="1,1"/>'), "outlines no area"),
        ("a.xml", CVAT.format('<tag label="polyp"/>'), "outlines no area"),
        ("a.xml", "<annotation><object><name>polyp</name></object></annotation>", "outlines no area"),
        ("a.json", labelme(flags={"polyp": True}), "outlines no area"),
        ("a.json", labelme({"shape_type": "point", "points": [[4, 3]]}), "outlines no area"),
        ("a.json", studio(format="rle", rle=[1], brushlabels=["polyp"]), "outlines no area"),
        ("a.txt", "a.jpg 40,30,80,90,1", "SUN's format, and is a class in Roboflow's"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", coco("a.jpg").replace('"image_id": 0', '"image_id": 5'), "no image has the id 5"),
        ("a.json", coco("a.jpg").replace("[40", '["x"'), "annotations/0/bbox/0"),
        ("a.json", '{"images": [{"id": 1, "file_name": "a.jpg"}]}', "annotations: field required"),
        ("a.txt", "0 60 60 40 60", "line 1: 60 is in pixels"),
        ("a.txt", "\n0 0.5 0.5 0.2 0.2 0.9", "line 2: it has 6 numbers"),
        ("a.txt", "2\n40 30 80 90", "announces 2 boxes, and 1 follow"),
        ("a.txt", "polyp in the sigmoid", "not a box"),
        ("a.csv", "x,y,w,h\n0.5,0.5,0.2,0.2", "a corner or the centre"),
        ("a.csv", "x1;y1;x2;y2\n4;3;1,080;90", "thousands or a fraction"),
        ("a.csv", "label,x1,y1,x2,y2\npolyp,,,,", "row 2: xmin is ''"),
        ("a.csv", "x1,y1,x2,y2,score\n4,3,80,90,0.7", "holds detections"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_label_is_one_fatal_fault_that_names_its_file(tmp_path, name, text, cause):
    labels = read_labels(put(tmp_path, {"a.jpg": 1, name: text}))
    assert not labels.images
    assert [(fault.file.name, fault.fatal) for fault in labels.faults] == [(name, True)]
    with pytest.raises(HaustraError, match=cause):
        labels.sound()


def test_a_box_that_overhangs_is_clipped(tmp_path):
    (image,) = read_labels(put(tmp_path, {"a.jpg": 1, "a.xml": voc([-5, 30, 80, 130])})).sound().images
    assert image.xyxy.tolist() == [[0, 30, 80, 120]]


def test_an_empty_label_is_polyp_free_and_a_missing_one_is_not(tmp_path):
    files = {
        "images/a.jpg": 1,
        "images/b.jpg": 2,
        "labels/a.txt": "",
        "labels/c.txt": "",
        "README.txt": "Hello",
    }
    labels = read_labels(put(tmp_path, files)).sound()
    assert [(image.path.name, image.xyxy.shape) for image in labels.images] == [("a.jpg", (0, 4))]
    assert [fault.file.name for fault in labels.faults] == ["c.txt", "b.jpg"]


def test_frames_come_in_number_order(tmp_path):
    put(
        tmp_path,
        {name: content for at in (10, 2, 1) for name, content in {f"{at}.png": at, f"{at}.txt": ""}.items()},
    )
    assert [image.path.stem for image in read_labels(tmp_path).images] == ["1", "2", "10"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("as_stored", [False, True])
def test_boxes_land_on_the_polyp_of_a_turned_still(tmp_path, orientation, as_stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(mask([10, 20, 50, 40])).save(tmp_path / "a.png", exif=exif)
    shown = list(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")).getbbox())
    put(tmp_path, {"a.xml": voc([10, 20, 50, 40]) if as_stored else voc(shown, size=SIZE[::-1])})
    np.testing.assert_allclose(read_labels(tmp_path).sound().images[0].xyxy, [shown])


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.JPG", "L"), ("a.jpeg", "CMYK"), ("a.png", "RGBA"), ("a.tif", "I;16"), ("a.bmp", "P")],
)
def test_pictures_of_any_mode_are_found(tmp_path, name, mode):
    Image.new(mode, SIZE).save(tmp_path / name)
    put(tmp_path, {"a.txt": "0 0.375 0.5 0.25 0.5"})
    assert read_labels(tmp_path).images[0].xyxy.tolist() == [BOX]


@pytest.mark.parametrize(
    "names",
    [{"data.yaml": "names: [Yamada I, Yamada II]"}, {"data.yaml": "names:\n  1: Yamada II"},
     {"labels/classes.txt": "Yamada I\nYamada II\n"}],
)  # fmt: skip
def test_yolo_classes_keep_their_names_until_merged(tmp_path, names):
    labels = read_labels(
        put(tmp_path, {"images/train/a.jpg": 1, "labels/train/a.txt": "1 .5 .5 .2 .2", **names})
    )
    assert (labels.faults, labels.class_names) == ((), ("Yamada II",))
    assert labels.merged().class_names == ("polyp",)


def test_a_label_never_takes_the_namesake_in_another_folder(tmp_path):
    put(tmp_path, {"Images/5/1.jpg": 1, "Annotations/3/1.xml": voc(BOX), "Annotations/5/1.xml": voc()})
    labels = read_labels(tmp_path)
    assert [len(image.xyxy) for image in labels.images] == [0]
    assert ["was not found" in fault.problem for fault in labels.faults] == [True]


def test_a_name_that_fits_two_pictures_is_refused_until_the_folder_is_given(tmp_path):
    put(tmp_path, {"x/a.jpg": 1, "y/a.jpg": 2, "set.json": coco("a.jpg")})
    with pytest.raises(HaustraError, match=r"could be .*x/a\.jpg or .*y/a\.jpg"):
        read_labels(tmp_path / "set.json").sound()
    assert read_labels(tmp_path / "set.json", tmp_path / "y").images[0].path == tmp_path / "y/a.jpg"


def test_pictures_beside_the_labels_come_before_namesakes_elsewhere(tmp_path):
    put(tmp_path, {"set/images/1.jpg": 1, "set/labels/1.txt": "", "other/1.jpg": 2})
    assert read_labels(tmp_path / "set", tmp_path / "other").images[0].path == tmp_path / "set/images/1.jpg"


def test_two_exports_of_one_picture_count_once_unless_they_differ(tmp_path):
    put(tmp_path, {"a.jpg": 1, "a.xml": voc(BOX), "set.json": coco("a.jpg")})
    assert len(read_labels(tmp_path).sound().images) == 1
    with pytest.raises(HaustraError, match="different boxes"):
        read_labels(put(tmp_path, {"a.txt": ""})).sound()


def test_cvat_tracks_give_frames_and_polyp_ids(tmp_path):
    box = '<box frame="{}" outside="{}" xtl="40" ytl="30" xbr="80" ybr="90"/>'
    xml = (
        "<annotations><meta><task><name>exam</name><size>3</size></task></meta>"
        f'<track id="4" label="adenoma">{box.format(1, 0)}{box.format(2, 1)}</track></annotations>'
    )
    labels = read_labels(
        put(tmp_path, {"annotations.xml": xml, **{f"images/frame_{n:06}.PNG": n for n in range(4)}})
    )
    found = [(image.sequence, image.frame, image.polyp_ids) for image in labels.images]
    assert found == [("exam", 0, ()), ("exam", 1, ("4",)), ("exam", 2, ())]
    assert [fault.file.name for fault in labels.faults] == ["frame_000003.PNG"]


def test_dicom_stills_are_grouped_by_a_hash_of_the_patient(tmp_path):
    for at, patient in enumerate(["MRN4711", "MRN4711", "MRN0815"]):
        dicom_still(tmp_path / f"1.2.{at}", at, patient)
        put(tmp_path, {f"1.2.{at}.xml": voc(BOX)})
    labels = read_labels(tmp_path).sound()
    first, second, third = (image.group for image in labels.images)
    assert first == second != third
    write_coco(tmp_path / "out.json", labels)
    assert "4711" not in (tmp_path / "out.json").read_text()


def test_written_coco_moves_with_its_pictures_and_suits_pycocotools(tmp_path):
    from pycocotools.coco import COCO

    table = "file,class,x1,y1,x2,y2,patient,sequence,frame,track,centre\n"
    table += "a.jpg,adenoma,40,30,80,90,P1,s,3,9,Oslo\nb.jpg,,,,,,P2,,,,\n"
    put(tmp_path / "here", {"images/a.jpg": 1, "images/b.jpg": 2, "t.csv": table})
    write_coco(tmp_path / "here/out/set.json", read_labels(tmp_path / "here").sound())
    moved = (tmp_path / "here").rename(tmp_path / "there") / "out/set.json"
    assert COCO(moved).imgs[1]["file_name"] == "../images/a.jpg"
    assert [each["bbox"] for each in COCO(moved).anns.values()] == [[40, 30, 40, 60]]
    assert [
        (each.xyxy.tolist(), each.classes, each.group, each.sequence, each.frame, each.polyp_ids, each.centre)
        for each in read_labels(moved).sound().images
    ] == [([BOX], ("adenoma",), "P1", "s", 3, ("9",), "Oslo"), ([], (), "P2", "", 0, (), "")]


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    return put(tmp_path_factory.mktemp("fuzz"), {"images/a.jpg": mucosa(1)})


JUNK = [
    "",
    "-",
    "1e999",
    "1e-320",
    "nan",
    "null",
    '"',
    "[]",
    "{}",
    "<",
    "\n",
    "\0",
    ",",
    " ",
    "é",
    "9" * 400,
    "²",
]


@pytest.mark.parametrize(("name", "text"), FORMATS.values(), ids=FORMATS)
@given(share=st.floats(0, 1), length=st.integers(0, 4), junk=st.sampled_from(JUNK))
def test_a_mangled_file_gives_faults_or_boxes_inside_the_picture(fuzzed, name, text, share, length, junk):
    at = int(share * len(text))
    labels = read_labels(put(fuzzed, {name: text[:at] + junk + text[at + length :]}) / name)
    assert labels.images or any(fault.fatal for fault in labels.faults)
    for image in labels.images:
        assert ((image.xyxy >= 0) & (image.xyxy <= SIZE * 2)).all()
        assert (image.xyxy[:, 2:] > image.xyxy[:, :2]).all()


@pytest.mark.parametrize(
    ("folder", "count"), [("csv-kvasir", 3), ("yolo-seg-kvasir", 3), ("csv-normalized-clinicdb", 612)]
)
def test_other_tools_files_agree_with_the_boxes_from_the_publishers_masks(data, folder, count):
    name = "kvasir-seg" if "kvasir" in folder else "cvc-clinicdb"
    images = read_labels(data / "label-formats" / folder, data / name).sound().images
    assert len(images) == count
    for image in images[:5]:
        (file,) = (data / name / "masks").glob(f"{image.path.stem}.*")
        painted = (
            Image.open(file).convert("L").filter(MedianFilter()).point(lambda value: value > 127).getbbox()
        )
        np.testing.assert_allclose([*image.xyxy[:, :2].min(0), *image.xyxy[:, 2:].max(0)], painted, atol=3)


def test_vott_files_find_their_pictures_under_another_extension(data):
    images = read_labels(data / "label-formats/voc-vott-clinicdb", data / "cvc-clinicdb").sound().images
    assert [image.path.name for image in images] == ["18.jpg", "100.jpg"]
    np.testing.assert_allclose(images[0].xyxy, [[141.6, 211.9, 356.4, 273.6]], atol=0.1)


def test_coco_and_yolo_files_of_missing_pictures_name_them_and_agree_on_stand_ins(data, tmp_path):
    folders = [data / "label-formats" / name for name in ("coco-polypgen", "yolo-det-polypgen")]
    assert all(
        sum("was not found" in fault.problem for fault in read_labels(each).faults) == 3 for each in folders
    )
    for file in folders[0].iterdir():
        for image in json.loads(file.read_text())["images"]:
            size = image["width"] // 2, image["height"] // 2
            put(tmp_path, {image["file_name"].rpartition("/")[2]: mask(size=size)})
    first, second = ([image.xyxy for image in read_labels(each, tmp_path).sound().images] for each in folders)
    assert len(first) == 3
    np.testing.assert_allclose(first, second, atol=0.01)


@pytest.mark.parametrize(
    ("tool", "folder", "count"),
    [("datumaro-coco", "images/{}", 2), ("datumaro-cvat", "images", 3), ("datumaro-label_me", "Images/{}", 3),
     ("datumaro-voc", "JPEGImages", 2), ("datumaro-yolo", "obj_{}_data", 3),
     ("datumaro-yolo_ultralytics", "images/{}", 3),
     *((f"supervision-{name}", "images", 3) for name in ("coco", "labelme", "voc", "yolo"))],
)  # fmt: skip
def test_files_that_other_tools_wrote_give_their_polyps_and_not_their_instrument(
    tmp_path, tool, folder, count
):
    """Datumaro 1.13 and supervision 0.34 wrote them. A `count` of 2 means no label for c.jpg."""
    shutil.copytree(Path(__file__).with_name("written_by") / tool, tmp_path, dirs_exist_ok=True)
    put(tmp_path, {f"{folder.format('val' if name == 'c' else 'train')}/{name}.jpg": 1 for name in "abc"})
    images = read_labels(tmp_path).sound().images
    assert [image.classes for image in images] == [("polyp",), ("polyp",), ()][:count]
    np.testing.assert_allclose(
        [image.xyxy[0] for image in images[:2]], [BOX] * 2, atol=1
    )  # VOC counts from 1.


def test_roboflows_list_names_its_classes_and_its_polyp_free_images(tmp_path):
    lines = "b.jpg\na.jpg 1,1,9,9,0 40,30,80,90,1\n"
    put(tmp_path, {"a.jpg": 1, "b.jpg": 2, "_annotations.txt": lines, "_classes.txt": "bubbles\npolyp\n"})
    assert [image.xyxy.tolist() for image in read_labels(tmp_path).sound().images] == [[], [BOX]]


def test_a_task_that_no_one_annotated_in_label_studio_is_not_polyp_free(tmp_path):
    said = {"a": [], "b": [{"was_cancelled": True, "result": []}], "c d": [{"result": []}]}
    tasks = [
        {"data": {"img": f"/data/local-files/?d=set/{name.replace(' ', '%20')}.jpg"}, "annotations": each}
        for name, each in said.items()
    ]
    labels = read_labels(put(tmp_path, {"t.json": json.dumps(tasks), **{f"{name}.jpg": 1 for name in said}}))
    assert [(image.path.stem, image.classes) for image in labels.images] == [("c d", ())]


def test_label_studios_short_export_is_read(tmp_path):
    region = {"x": 25, "y": 25, "width": 25, "height": 50, "original_width": 160, "original_height": 120}
    task = {"image": "/data/upload/1/8f3a21c4-a.jpg", "annotation_id": 1, "label": [region]}
    (image,) = read_labels(put(tmp_path, {"a.jpg": 1, "t.json": json.dumps([task])})).sound().images
    assert image.xyxy.tolist() == [BOX]


def test_a_coco_list_of_images_does_not_make_them_polyp_free(tmp_path):
    listed = json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": []})
    assert not read_labels(put(tmp_path, {"a.jpg": 1, "image_info_test.json": listed})).images


def test_cvats_subsets_tell_namesakes_apart(tmp_path):
    box = '<box label="polyp" xtl="40" ytl="30" xbr="80" ybr="90"/>'
    images = f'<image name="a.jpg" subset="Train">{box}</image><image name="a.jpg" subset="Test"/>'
    xml = f"<annotations>{images}</annotations>"
    labels = read_labels(
        put(tmp_path, {"annotations.xml": xml, "images/Train/a.jpg": 1, "images/Test/a.jpg": 2})
    )
    assert [(image.path.parent.name, len(image.xyxy)) for image in labels.sound().images] == [
        ("Train", 1),
        ("Test", 0),
    ]


def test_a_cvat_video_exported_as_images_stays_one_sequence(tmp_path):
    frames = "".join(f'<image name="frame_{n:06}"/>' for n in (0, 5))
    xml = f"<annotations><meta><task><source>exam.mp4</source></task></meta>{frames}</annotations>"
    labels = read_labels(
        put(tmp_path, {"annotations.xml": xml, **{f"images/frame_{n:06}.PNG": n for n in (0, 5)}})
    )
    assert [(image.sequence, image.frame) for image in labels.sound().images] == [
        ("exam.mp4", 0),
        ("exam.mp4", 5),
    ]


def test_frames_between_a_tracks_key_frames_are_not_polyp_free(tmp_path):
    boxes = "".join(f'<box frame="{n}" xtl="40" ytl="30" xbr="80" ybr="90"/>' for n in (0, 2))
    xml = f"<annotations><meta><task><size>3</size></task></meta><track>{boxes}</track></annotations>"
    labels = read_labels(
        put(tmp_path, {"annotations.xml": xml, **{f"frame_{n:06}.png": n for n in range(3)}})
    )
    assert [image.frame for image in labels.images] == [0, 2]


def test_each_bndbox_of_a_voc_object_is_a_box(tmp_path):
    second = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>20</xmax><ymax>21</ymax></bndbox>"
    (image,) = read_labels(put(tmp_path, {"a.jpg": 1, "a.xml": voc(BOX, each=second)})).sound().images
    assert image.xyxy.tolist() == [[1, 2, 20, 21], BOX]


def test_a_kumc_label_with_no_image_takes_no_other(tmp_path):
    files = {"train2019/Annotation/1.xml": voc(BOX, more="<filename>2.jpg</filename>")}
    for folder, name in (("train2019/{}", 2), ("val2019/{}/6", 1), ("val2019/{}/7", 1), ("val2019/{}/8", 3)):
        files |= {
            f"{folder.format('Image')}/{name}.jpg": 1,
            f"{folder.format('Annotation')}/{name}.xml": voc(),
        }
    labels = read_labels(put(tmp_path, files | {"train2019/Annotation/3.xml": voc(BOX)})).sound()
    assert [len(image.xyxy) for image in labels.images] == [0] * 4
    assert [fault.file.name for fault in labels.faults] == ["1.xml", "3.xml"]
