"""What a report says, as blocks: a file for each part of the document."""

from cyclebench.model import Result
from cyclebench.report.blocks import Block
from cyclebench.report.figures import notice_lines
from cyclebench.report.sections import benchmarks, changes, comparisons, gate, links, machine, memory, regions


def all_blocks(result: Result) -> list[Block]:
    if changes.applies(result):
        return changes.blocks(result)
    return [
        *gate.blocks(result),
        *machine.blocks(result),
        *cost_blocks(result),
        *comparisons.blocks(result),
        *regions.blocks(result),
        *links.blocks(result),
        *notice_lines(("", notice) for notice in result.notices),
    ]


def cost_blocks(result: Result) -> list[Block]:
    """The benchmarks, and what a suite makes of them."""
    return benchmarks.blocks(result) + memory.blocks(result)
