"""A function that hardly reads its random input says so, and no other does."""

import json
import sys

import pytest
from compare.repos import codes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs pages that can be unmapped and kept")

SOURCE = """
#include <stddef.h>
#include <string.h>
size_t bench_validate(const unsigned char *text, size_t size) {
    size_t at = 0;
    while (at < size && text[at] >= '0' && text[at] <= '9') at++;
    return at;
}
size_t bench_decode(unsigned char *out, const unsigned char *in, size_t size) {
    for (volatile int step = 0; step < 2000; step++);
    if (memcmp(in, "MAGIC", 5)) return 0;
    memcpy(out, in, size);
    return size;
}
long bench_sum(const unsigned char *data, size_t size) {
    long sum = 0;
    for (size_t at = 0; at < size; at++) sum += data[at];
    return sum;
}
void bench_fill(unsigned char *out, size_t size) { memset(out, 1, size); }
int bench_middle(const unsigned char *data, size_t size) { return data[size / 2]; }
void bench_steps(volatile unsigned long *state, size_t size) { while (size--) *state = *state * 3 + 1; }
"""


@pytest.mark.parametrize("size", ["256", "100000"])
@pytest.mark.slow
def test_only_early_exits_are_noticed(document, write, size):
    write("it.c", SOURCE)
    found = document("run", "it.c", "--size", size)["benchmarks"]
    assert [each["name"] for each in found if "unread-input" in codes(each)] == [
        "bench_validate",
        "bench_decode",
    ]


@pytest.mark.slow
def test_it_voids_a_gate_unless_the_result_is_expected(cli, write):
    write("old.c", SOURCE)
    write("new.c", SOURCE + "\nint other;")
    gate = "compare", "old.c:bench_decode", "new.c:bench_decode", "--fail-above", "1000%", "--json"
    assert json.loads(cli(*gate, status=3).stdout)["gate"]["outcome"] == "undecided"
    assert json.loads(cli(*gate, "--expect", "0").stdout)["gate"]["outcome"] == "passed"
