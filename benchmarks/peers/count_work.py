"""Prints, as JSON, the lines of Python that each benchmark of the module `speed` runs in its first calls.

Each has two counts: one when it runs alone, and one after the benchmarks before it. Nothing of cyclebench is used.
"""

import json
import os
import sys

import speed

CALLS = 1000


def count_lines(function, *arguments):
    lines = 0

    def trace(frame, event, argument):
        nonlocal lines
        lines += event == "line"
        return trace

    sys.settrace(trace)
    for _ in range(CALLS):
        function(*arguments)
    sys.settrace(None)
    return lines


def work_of(name):
    if name.startswith("bench_"):
        return count_lines(getattr(speed, name))
    counts = []
    getattr(speed, name)(benchmark=lambda *call: counts.append(count_lines(*call)))
    return sum(counts)


def work_alone(name):
    reader, writer = os.pipe()
    if not os.fork():
        os.write(writer, b"%d" % work_of(name))
        os._exit(0)
    os.close(writer)
    os.wait()
    with open(reader) as file:
        return int(file.read())


names = [name for name in vars(speed) if name.startswith(("bench_", "test_"))]
alone = {name: work_alone(name) for name in names}
print(json.dumps({name: [alone[name], work_of(name)] for name in names}))
