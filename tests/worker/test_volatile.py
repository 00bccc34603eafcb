"""A replay lets a date or a time differ only by as much as the clock has moved."""

from datetime import datetime

import pytest

from evalset_lsp.worker.adk.volatile import Since, swaps

THEN = datetime.fromisoformat("2027-03-10T09:00:00Z").timestamp()
HOUR, DAY = 3600, 86400


@pytest.mark.parametrize(
    ("old", "new", "passed", "offsets", "is_clock"),
    [
        ("2027-03-13", "2027-03-14", 60, (0, 0), False),
        ("2027-03-13", "2027-03-12", 0.001, (0, 0), False),
        ("2027-03-13", "2027-03-14", 14 * HOUR, (0, 0), False),
        ("2027-03-13", "2027-03-14", 16 * HOUR, (0, 0), True),
        ("2027-03-13", "2027-03-15", 30 * HOUR, (0, 0), False),
        ("2027-03-13", "2027-03-20", 7 * DAY, (0, 0), True),
        ("2027-03-10", "2027-03-11", 7 * HOUR, (9, 9), True),
        ("2027-03-09", "2027-03-10", 60, (-10, 0), True),  # recorded in Hawaii
        ("2027-03-13T10:00:00", "2027-03-13T10:05:00", 10, (0, 0), False),
        ("2027-03-13 10:00", "2027-03-13 10:05", 10, (0, 0), False),
        ("10:30:00", "10:35:00", 10, (0, 0), False),
        ("2027-03-10 09:00", "2027-03-10 09:01", 30, (0, 0), True),
        ("2027-03-10T11:00:00.5Z", "2027-03-11T11:00:02.1Z", DAY, (1, 1), True),
        ("2027-03-10T08:56:00", "2027-03-10T10:00:00", HOUR, (0, 0), True),  # read at import
        ("2027-03-10T10:00:00", "2027-03-10T10:00:00.5", HOUR, (1, 0), True),
        ("2027-03-10T10:00:00+01:00", "2027-03-10T05:00:00-05:00", HOUR, (1, -5), True),
        ("09:00:00", "08:00:00", 23 * HOUR, (0, 0), True),
        (f"{THEN:.0f}000", f"{THEN + 90:.0f}123", 90, (2, 0), True),
        ("4000123456", "4000123457", 1, (0, 0), False),
    ],
)
def test_what_is_taken_for_the_passing_of_time(old, new, passed, offsets, is_clock):
    since = Since(THEN, offsets[0] * HOUR, THEN + passed, offsets[1] * HOUR, slack=5)
    assert swaps(f"at {old}.", f"at {new}.", since) == ({old: new} if is_clock else None)
