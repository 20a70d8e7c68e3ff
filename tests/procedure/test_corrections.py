"""Merges, splits, added polyps and new boxes: in the record, and through a new analysis."""

import json

import pytest
from consoles import LEFT, RIGHT, TOP, edit, scripted
from footage import frames, polyp_view
from hypothesis import given
from hypothesis import strategies as st

import haustra
from haustra import Note, Polyp, PolypFields, Verdict
from haustra.console.commands import Cut, Draw
from haustra.procedure import events
from haustra.procedure.events import Merge, Undo
from haustra.workflows.live import start_procedure

BOX = (100.0, 280.0, 200.0, 380.0)


def outline(procedure):
    return sorted(
        (each.finding.first_s, round(each.finding.last_s, 1), each.verdict, each.note, each.finding.best_s)
        for each in procedure.reviewed()
    )


def again(case, script):
    (result,) = haustra.detect(case.parents[1] / "case.mp4", case.parent, model=scripted(script))
    return haustra.open_record(result.folder).procedure


def test_a_merge_keeps_the_confirmed_one_and_all_that_was_said_of_both(case):
    said = Verdict(1, "dismissed"), Note(1, "again"), PolypFields(1, Polyp(4, "Is")), Verdict(2, "confirmed")
    procedure = edit(case, *said, PolypFields(2, Polyp(5)), Merge(2, 1)).procedure
    one = procedure.findings[2]
    assert (sorted(procedure.findings), one.note, one.polyp) == ([2, 3], "again", Polyp(5, "Is"))
    assert one.finding.appearances == ((1.0, 2.9), (5.0, 5.9))
    assert procedure.finding_of(1, 1.5) is one
    assert [each["id"] for each in json.loads((case / "findings.json").read_text())["findings"]] == [1, 2, 3]


def test_every_correction_survives_new_analyses_even_one_that_finds_nothing(case):
    before = edit(
        case,
        *(Cut(1, 2.0), Verdict(1, "confirmed"), Verdict(4, "dismissed"), Note(4, "a fold")),
        *(Merge(3, 2), Draw(2, 2, 0, BOX), Draw(0, 0, 7.5, BOX)),
    ).procedure
    assert outline(before) == [
        (1.0, 2.0, "confirmed", "", 1.2),
        (2.0, 2.9, "dismissed", "a fold", 2.0),
        (5.0, 9.9, "", "", 5.5),
        (7.5, 7.5, "confirmed", "", 7.5),
    ]
    nothing = again(case, ())
    assert (outline(nothing), len(nothing.unmatched)) == ([(7.5, 7.5, "confirmed", "", 7.5)], 3)
    after = again(case, ((10, 30, 27, LEFT), (50, 60, 52, RIGHT), (90, 100, 98, TOP)))
    assert [each[:4] for each in outline(after)] == [each[:4] for each in outline(before)]
    assert not after.unmatched
    assert [each.seen.picture_xyxy for each in after.reviewed()].count(BOX) == 2
    assert all((case / each.marked_image).is_file() for each in after.reviewed())


def test_an_added_polyp_that_the_next_model_finds_is_counted_once(case):
    added = edit(case, Draw(0, 0, 7.5, BOX)).procedure.findings[4].finding
    after = again(case, [(70, 80, 79, added.best_xyxy)])
    assert outline(after) == [(7.0, 7.9, "confirmed", "", 7.5)]


def test_a_frame_with_marks_drawn_on_it_never_becomes_a_label(case):
    assert edit(case, Draw(1, 0, 2.5, BOX), Verdict(1, "confirmed")).labelled_pictures == 0
    assert edit(case, Draw(1, 0, 3.5, BOX)).labelled_pictures == 1


def test_an_edit_made_live_is_undone_once(tmp_path):
    live = Verdict(1, "confirmed"), Verdict(1, "dismissed")
    pipeline, recorder = start_procedure(tmp_path, "a", haustra.Detector(scripted([(0, 4, 0, LEFT)])), None)
    with pipeline:
        pipeline.sinks.append(recorder)
        pipeline.run(frames([polyp_view()] * 4, 10))
        for verdict in live:
            pipeline.emit(verdict)
    folder = recorder.folder
    assert [edit(folder, Undo()).procedure.findings[1].verdict for _ in range(3)] == ["confirmed", "", ""]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9), st.integers(0, 9), st.floats(0, 1)), max_size=8)
)
def test_any_edits_keep_every_moment_and_can_all_be_undone(steps):
    procedure = haustra.Procedure(events.Header("", "", True))
    for number in (1, 2, 3):
        finding = haustra.Finding(
            number, 40 * number, 4 * number, 40 * number + 20, 4 * number + 2, best_s=4 * number + 1
        )
        procedure.apply(events.StoredFinding(finding))
    history = []
    for kind, first, second, fraction in steps:
        one, other = (procedure.reviewed()[n % len(procedure.findings)].finding for n in (first, second))
        cut_s = one.first_s + fraction * (one.last_s - one.first_s)
        view = events.BestView(
            0, one.last_s if one.best_s < cut_s else one.first_s, (), BOX, "reviewed/0.jpg"
        )
        if kind == 3 and cut_s < one.first_s + 0.01:
            continue
        history.append(outline(procedure))
        procedure.apply(
            (
                Merge(one.id, other.id),
                events.Add(procedure.free_id, view),
                events.Redraw(one.id, view),
                events.SplitFinding(one.id, procedure.free_id, view, 0.5, time_s=cut_s),
            )[kind]
        )
        times = [end - start for each in procedure.reviewed() for start, end in each.finding.appearances]
        assert sum(times) == pytest.approx(6, abs=0.02)
    for earlier in reversed(history):
        procedure.apply(Undo())
        assert outline(procedure) == earlier
