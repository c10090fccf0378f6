"""A count that includes the kernel also includes the interrupts that came during a sample."""

import pytest

from cyclebench.analysis.reduce import event_blocks
from cyclebench.stats.location import mean


@pytest.mark.parametrize(
    ("scope", "extra", "expected"),
    [("both", 6_000, 22_000), ("user", 6_000, 22_500), ("both", 60_000, 27_000)],
    ids=["an interrupt", "user code", "more than interrupts explain"],
)
def test_only_what_interrupts_explain_is_left_out(scope, extra, expected):
    assert mean(event_blocks([22_000] * 11 + [22_000 + extra], 1, scope)) == expected
