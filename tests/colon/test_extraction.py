import re

import numpy as np
import pytest
from drawn_colons import COLON, LUNG_MM, SPINE_MM, STOMACH_MM, colon_ct, colon_mask, draw, volume
from scipy.spatial import KDTree

from haustra.colon.anatomy import MAX_GAP_MM, SEGMENTS
from haustra.colon.centerline import _without_wiggles
from haustra.colon.extraction import extract_colon
from haustra.colon.scans import read_scan
from haustra.errors import HaustraError
from haustra.geometry.curves import evenly
from haustra.storage.tables import read_table

TRUE = COLON.centerline


def extract(voxels, landmarks=None, max_gap_mm=MAX_GAP_MM, label=None):
    return extract_colon(volume(voxels), landmarks or {}, max_gap_mm, label)[0]


def published(data, name):
    rows = read_table(
        data / f"colons/{name}_centerline.csv",
        {axis: (f"{axis}_lps_mm",) for axis in "xyz"} | {"landmark": ()},
    )
    rows = rows[: [row.text("landmark") for row in rows].index("AO") + 1]
    return evenly(np.array([[row.number(axis) for axis in "xyz"] for row in rows]))


def assert_follows(line, truth, within_mm=3):
    assert line.length_mm == pytest.approx(truth.length_mm, rel=0.05)
    assert KDTree(line.points_mm).query(truth.points_mm)[0].mean() < within_mm
    assert np.linalg.norm(line.points_mm[0] - truth.points_mm[0]) < 20


def test_a_drawn_colon_gives_its_own_centerline_radius_and_flexures():
    colon = extract(colon_mask())
    assert_follows(colon.centerline, TRUE)
    assert np.median(colon.radius_mm) == pytest.approx(0.8 * np.median(COLON.radius_mm), abs=2)
    assert colon.junctions_mm[2:4] == pytest.approx(COLON.junctions_mm[2:4], abs=50)
    assert tuple(dict.fromkeys(map(colon.segment, colon.centerline.arc_mm))) == SEGMENTS
    assert not colon.notes


@pytest.mark.parametrize(("radius_mm", "kept"), [(25, 0), (6, 1)])
def test_swings_are_taken_out_of_a_wide_lumen_only_and_a_true_bend_stays(radius_mm, kept):
    arc_mm = np.arange(0, 500.0)
    swung_mm = np.column_stack([60 * np.cos(arc_mm / 60), 60 * np.sin(arc_mm / 60), 4 * np.sin(arc_mm / 9)])
    line_mm = _without_wiggles(swung_mm, np.full(500, radius_mm))[100:-100]
    assert np.hypot(*line_mm.T[:2]) == pytest.approx(60, abs=0.3)
    assert abs(line_mm[:, 2]).max() == pytest.approx(4 * kept, abs=1)


def test_no_short_cut_is_taken_where_the_sigmoid_opens_into_the_transverse_colon():
    ends_mm = TRUE.at((COLON.junctions_mm[[0, 2]] + COLON.junctions_mm[[1, 3]]) / 2)
    assert_follows(extract(colon_mask() | draw(np.linspace(*ends_mm, 40), 9)).centerline, TRUE)


def test_small_bowel_at_the_cecum_and_stray_pieces_are_left_out():
    ileum_mm = TRUE.at(TRUE.length_mm - 50) + np.outer(np.linspace(0, 1, 60), [110, 90, 90])
    assert_follows(extract(colon_mask() | draw(ileum_mm, 7) | draw([[120, 0, -5]], 11)).centerline, TRUE)


def test_a_short_collapse_is_bridged_and_marked_and_a_long_one_is_refused():
    start_mm = COLON.junctions_mm[1] + 80
    mask = colon_mask(without_mm=(start_mm, start_mm + 70))
    colon = extract(mask)
    assert_follows(colon.centerline, TRUE)
    assert colon.centerline.arc_mm[colon.bridged].mean() == pytest.approx(start_mm + 35, abs=30)
    assert "descending" in colon.notes[0]
    with pytest.raises(HaustraError, match="--max-gap"):
        extract(mask, max_gap_mm=20)


def test_a_rectum_that_the_scan_cuts_off_starts_at_the_cut_and_says_so():
    scan = volume(colon_mask())
    colon = extract_colon(scan.with_voxels(scan.voxels[32:], np.array([32, 0, 0])), {}, MAX_GAP_MM)[0]
    assert colon.centerline.points_mm[0, 2] == pytest.approx(60, abs=3)
    assert "starts at the cut" in colon.notes[0]


def test_half_a_colon_is_refused_unless_the_user_marks_its_end():
    end_mm = COLON.junctions_mm[2] + 60
    mask = colon_mask(without_mm=(end_mm, np.inf))
    with pytest.raises(HaustraError, match="not a whole colon"):
        extract(mask)
    assert extract(mask, {"cecum": TRUE.at(end_mm)}).length_mm == pytest.approx(end_mm, rel=0.05)


@pytest.mark.parametrize("voxels", [draw([[0, 0, 200]], 0.1), draw([[0, -50, 200]], 50)])
def test_an_empty_mask_or_a_ball_is_refused(voxels):
    with pytest.raises(HaustraError, match="lumen"):
        extract(voxels)


def test_the_users_landmarks_win_and_must_be_in_order():
    colon = extract(colon_mask(), {"splenic flexure": TRUE.at(850.0), "anus": TRUE.at(50.0)})
    assert colon.junctions_mm[2] == pytest.approx(800, abs=25)
    with pytest.raises(HaustraError, match="out of order"):
        extract(colon_mask(), {"splenic flexure": TRUE.at(1200.0), "hepatic flexure": TRUE.at(900.0)})


def test_a_map_of_several_organs_needs_the_colons_label():
    organs = 57 * colon_mask() + 6 * draw(STOMACH_MM, 30)
    with pytest.raises(HaustraError, match="--label"):
        extract(organs)
    assert_follows(extract(organs, label=57).centerline, TRUE)


@pytest.mark.parametrize("prone", [False, True])
def test_a_ct_gives_the_colon_with_its_fluid_and_without_lung_stomach_or_bone(prone):
    colon, lumen = extract_colon(volume(colon_ct(prone)), {}, MAX_GAP_MM)
    assert_follows(colon.centerline, TRUE)
    assert not colon.bridged.any()
    inside_mm = lumen.to_lps(np.argwhere(lumen.voxels))
    assert len(inside_mm) == pytest.approx(colon_mask().sum(), rel=0.03)
    assert KDTree(inside_mm).query([LUNG_MM, STOMACH_MM, SPINE_MM])[0].min() > 15


@pytest.mark.parametrize(
    "name", ["EdinGCA_3D_00020", "EdinGCA_3D_00060", "EdinGCA_3D_00090", "HuBMAPVHM_3D_00070"]
)
def test_real_colons_match_their_published_centerlines(data, name):
    truth = published(data, name)
    colon = extract_colon(read_scan(data / f"colons/{name}_mask.nii.gz"), {}, MAX_GAP_MM)[0]
    assert_follows(colon.centerline, truth, within_mm=5)


def test_a_real_mask_in_pieces_and_cut_off_is_refused(data):
    with pytest.raises(HaustraError, match="top of the scan"):
        extract_colon(read_scan(data / "colons/fragmented_mask.nii.gz"), {}, MAX_GAP_MM)


def test_a_real_mask_with_a_gap_is_bridged_towards_the_descending_colon(data):
    colon = extract_colon(read_scan(data / "colons/colonography_mask.nii.gz"), {}, MAX_GAP_MM)[0]
    left_mm = colon.centerline.points_mm[:, 0]
    assert left_mm[colon.bridged].min() > left_mm[-1] + 50


@pytest.mark.parametrize("name", ["EdinGCA_3D_00060", "EdinGCA_3D_00090"])
@pytest.mark.parametrize("first", [0, 2])
def test_slices_of_5_mm_give_the_published_length_within_4_percent(data, name, first):
    scan = read_scan(data / f"colons/{name}_mask.nii.gz")
    thick = scan.with_voxels(scan.voxels[first::5], np.array([first, 0, 0]), np.array([5, 1, 1]))
    length_mm = extract_colon(thick, {}, MAX_GAP_MM)[0].length_mm
    assert length_mm == pytest.approx(published(data, name).length_mm, rel=0.04)


@pytest.mark.parametrize("step", [(2, 1, 1), (1, 2, 1)], ids=["axial", "coronal"])
def test_thick_slices_of_a_drawn_colon_give_its_centerline(step):
    scan = volume(colon_mask())
    thick = scan.with_voxels(scan.voxels[:: step[0], :: step[1]], 0, np.array(step))
    assert_follows(extract_colon(thick, {}, MAX_GAP_MM)[0].centerline, TRUE)


def test_a_course_of_three_metres_is_refused_until_the_user_marks_its_cecum(data):
    scan = read_scan(data / "colons/gas_with_small_bowel_mask.nii.gz")
    with pytest.raises(HaustraError, match=r"small bowel.*--landmarks") as refusal:
        extract_colon(scan, {}, MAX_GAP_MM)
    end_mm = np.array(re.findall(r"-?\d+", str(refusal.value))[-3:], float)
    assert "unusually long" in extract_colon(scan, {"cecum": end_mm}, MAX_GAP_MM)[0].notes[-1]


def test_a_course_that_deep_folds_cut_short_is_refused():
    arcs_mm = np.arange(80, TRUE.length_mm - 20, 26)
    aside = np.cross(TRUE.at(arcs_mm + 1) - TRUE.at(arcs_mm - 1), [0.3, 1, 0.2])
    aside *= ((-1) ** np.arange(len(arcs_mm)) / np.linalg.norm(aside, axis=1))[:, None]
    radius_mm = np.interp(arcs_mm, TRUE.arc_mm, COLON.radius_mm)
    pouches = draw(TRUE.at(arcs_mm) + 0.45 * radius_mm[:, None] * aside, 0.775 * radius_mm)
    scan = volume(draw(TRUE.points_mm[::2], 0.55 * COLON.radius_mm[::2]) | pouches)
    for landmarks in ({}, {"cecum": TRUE.points_mm[-1]}):
        with pytest.raises(HaustraError, match="folds are so deep"):
            extract_colon(scan, landmarks, 120)
