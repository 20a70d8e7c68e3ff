import datetime
from contextlib import closing

from footage import polyp_view, write_video

import haustra
from haustra.procedure.log import EventLog
from haustra.procedure.record import review_file

LEFT, RIGHT = [40, 200, 140, 300], [380, 200, 480, 300]


def test_fields_and_a_cecum_not_reached_outlast_new_analyses(tmp_path):
    clip = write_video(tmp_path / "case.mp4", [polyp_view(step) for step in range(6)])

    def analysed(box):
        (result,) = haustra.detect(clip, tmp_path / "out", model=lambda _: [[*box, 0.9]], video=False)
        return haustra.open_record(result.folder)

    polyp = haustra.Polyp(6.5, "IIa", "sigmoid", "cold snare", "pending")
    details = haustra.Details(datetime.date(2026, 3, 1), "Ní Bhriain", "screening", 0, "poor view")
    first = analysed(LEFT)
    assert first.procedure.cecum_reached is None
    with closing(EventLog(review_file(first.folder, first.procedure.header), {})) as log:
        for edit in (
            haustra.PolypFields(1, polyp),
            haustra.ProcedureFields(details),
            haustra.Cecum("not reached"),
        ):
            log.append(edit)
    assert [each.polyp for each in analysed(RIGHT).procedure.unmatched] == [polyp]
    last = analysed(LEFT).procedure
    assert (last.findings[1].polyp, last.details) == (polyp, details)
    assert (last.cecum_reached, last.cecum_s, last.withdrawal_s) == (False, None, None)
