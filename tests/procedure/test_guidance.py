from dataclasses import replace

import numpy as np
import pytest

from haustra import Cecum, End, Finding, Procedure, Verdict
from haustra.procedure.events import Header, StoredFinding, StoredTip
from haustra.simulation.synthetic import synthetic_colon

COLON = synthetic_colon(0)
FIRST, SECOND, THIRD = COLON.targets


def travel(procedure, to_mm, speed_mm_s=10, state="tracking"):
    from_mm = procedure.path.latest.arc_mm if procedure.path.latest else 0
    for arc_mm in np.linspace(from_mm, to_mm, round(abs(to_mm - from_mm)) + 1)[1:]:
        time_s = procedure.time_s + 1 / speed_mm_s
        procedure.apply(StoredTip(state, "", arc_mm, arc_mm - 20, arc_mm + 20, [], [], time_s=time_s))


def find(procedure, number=1):
    finding = Finding(number, 0, procedure.time_s, 0, procedure.time_s, best_s=procedure.time_s)
    procedure.apply(StoredFinding(finding))
    return procedure.place(finding)


def at_the_cecum(delay_s=0, colon=COLON):
    procedure = Procedure(Header("case", "", True, delay_s=delay_s), colon)
    travel(procedure, COLON.length_mm - 25)
    return procedure


def test_a_target_that_is_passed_on_the_way_out_with_nothing_seen_is_a_warning_until_the_tip_returns():
    procedure = at_the_cecum()
    travel(procedure, THIRD.arc_mm - 50)
    assert procedure.missed_targets == []
    travel(procedure, THIRD.arc_mm - 70)
    assert procedure.missed_targets == [THIRD]
    travel(procedure, THIRD.arc_mm)
    assert procedure.missed_targets == []


@pytest.mark.parametrize("is_marked", [False, True])
@pytest.mark.parametrize("arc_mm", [5, 40, COLON.length_mm])
def test_a_target_at_either_end_of_the_colon_is_warned_of_too(arc_mm, is_marked):
    procedure = at_the_cecum(colon=replace(COLON, targets=(target := replace(FIRST, arc_mm=arc_mm),)))
    procedure.apply(Cecum(is_marked, time_s=procedure.time_s))
    assert procedure.missed_targets == []
    travel(procedure, max(arc_mm - 70, 25))
    assert procedure.missed_targets == [target]


def test_at_the_end_every_unseen_target_is_missed_even_if_it_was_never_reached():
    travel(procedure := Procedure(Header("case", "", True), COLON), 100)
    assert procedure.missed_targets == []
    procedure.apply(End())
    assert procedure.missed_targets == [FIRST, SECOND, THIRD]


def test_only_a_confirmed_finding_at_a_target_ends_its_warning():
    procedure = at_the_cecum()
    travel(procedure, THIRD.arc_mm - 20)
    place = find(procedure)
    assert (place.target, place.arc_mm) == (THIRD.name, pytest.approx(THIRD.arc_mm, abs=1))
    travel(procedure, (THIRD.arc_mm + SECOND.arc_mm) / 2)
    assert (find(procedure, 2).target, procedure.missed_targets) == ("", [THIRD])
    for verdict, missed in (("confirmed", []), ("dismissed", [THIRD])):
        procedure.apply(Verdict(1, verdict))
        assert (procedure.missed_targets, THIRD in procedure.unseen_targets) == (missed, bool(missed))


def test_a_finding_is_placed_where_the_tip_was_one_delay_earlier_and_nowhere_if_it_was_lost():
    procedure = at_the_cecum(delay_s=2)
    travel(procedure, 900)
    assert find(procedure).arc_mm == pytest.approx(900 + 2 * 10 + 20, abs=1)
    travel(procedure, 800, state="lost")
    assert find(procedure, 2) is None


def test_the_withdrawal_is_timed_by_segment_from_the_deepest_point():
    procedure = at_the_cecum()
    travel(procedure, COLON.junctions_mm[2], speed_mm_s=5)
    travel(procedure, 0, speed_mm_s=20)
    times = {each.segment: each for each in procedure.path.segment_times(None)}
    assert times["transverse"].time_s == pytest.approx(
        (COLON.junctions_mm[3] - COLON.junctions_mm[2]) / 5, abs=0.5
    )
    assert [times[name].speed_mm_s for name in ("ascending", "sigmoid")] == pytest.approx([5, 20], abs=0.05)


def test_ahead_is_the_way_that_the_scope_is_going():
    path, arc_mm = at_the_cecum().path, SECOND.arc_mm + 60
    assert path.direction(arc_mm, COLON.targets, withdrawing=True) == "target 2: 6 cm ahead, descending colon"
    assert (
        path.direction(arc_mm - 20, COLON.targets, withdrawing=False)
        == "target 2: 4 cm behind, descending colon"
    )
    assert path.direction(arc_mm, [FIRST, THIRD], withdrawing=True).startswith("target 1")
