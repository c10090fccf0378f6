import ctypes.util
import platform
import subprocess

import pytest
from helpers import codes, only

X86 = platform.machine() == "x86_64"

SUM = """
    #include <stddef.h>
    static long bench_sum(const int *values, size_t count) {
        long sum = 0;
        for (size_t i = 0; i < count; i++) sum = sum * 31 + values[i];
        return sum;
    }
"""


@pytest.fixture
def returned(document):
    def run(*args, **more):
        return only(document("run", *args, budget=0.05, **more)["benchmarks"])["returned"]

    return run


def test_a_static_function_is_swept_and_fitted(document, write):
    write("sum.c", SUM)
    result = document("run", "sum.c", "--size", "1k, 2KiB,4_096")
    assert [each["size"] for each in result["benchmarks"]] == [1024, 2048, 4096]
    last = result["benchmarks"][-1]
    assert last["call"] == "bench_sum(values=<buffer>, count=4096)" and "-O2" in last["build"]["flags"]
    assert 400 < last["ns"]["value"] < 100_000
    fit = only(result["fits"])
    assert (fit["id"], fit["sizes"], fit["unit"]) == ("sum.c:bench_sum", [1024, 4096], "element")
    assert "nonlinear" in codes(fit) or 0.1 < fit["ns_per_unit"]["value"] < 25


def test_a_bom_crlf_and_an_awkward_path_give_the_same_result(returned, write, tmp_path):
    clean = write("sum.c", SUM)
    awkward = write("dé jà $(vu); 'x'/-su\"m:1.c", "")
    awkward.write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n"))
    assert returned("sum.c") == returned(awkward.relative_to(tmp_path)) != returned("sum.c", "--seed", 1)


def test_buffers_are_aligned_distinct_finite_and_at_least_a_page(returned, write):
    write(
        "check.c",
        """
        #include <math.h>
        #include <stdint.h>
        int check(double *a, float *b, void *c, int size) {
            int good = a != c && (uintptr_t)a % 64 == 0 && (uintptr_t)b % 64 == 0 && size == 8;
            for (int i = 0; i < 512; i++) good &= isnormal(a[i]) && isnormal(b[i]);
            return good && ((volatile char *)c)[4095] + 999;
        }
    """,
    )
    assert returned("check.c:check", "--size", 8) == "1"


def test_running_off_a_buffer_meets_the_guard_page(document, write):
    write(
        "over.c",
        "void bench_over(volatile char *data, long size) { for (long i = 0; i < size + 16384; i++) data[i]; }",
    )
    assert "SIGSEGV" in only(document("run", "over.c", "--size", "4K", status=3)["benchmarks"])["error"]


def test_buffers_that_outgrow_the_memory_are_refused(cli, write):
    write("huge.c", f"void bench_huge({', '.join(f'long double *p{n}' for n in range(32))}, long size) {{}}")
    assert "smaller --size" in only(cli("run", "huge.c", "--size", "16G", status=2).stderr.splitlines())


def test_a_pure_call_is_neither_deleted_nor_hoisted(document, write):
    write(
        "pure.c",
        """
        __attribute__((const)) static inline unsigned bench_pure(unsigned x) {
            for (int i = 0; i < 2000; i++) x = (x ^ x >> 3) * 2654435761u;
            return x;
        }
    """,
    )
    assert only(document("run", "pure.c", "--cflags", "-O3")["benchmarks"])["ns"]["value"] > 500


def test_the_header_keeps_a_value_alive(document, write):
    write(
        "keep.c",
        """
        #include <cyclebench.h>
        void bench_kept(void) { for (int i = 0; i < 5000; i++) { int square = i * i; CB_KEEP(square); } }
    """,
    )
    assert only(document("run", "keep.c")["benchmarks"])["ns"]["value"] > 300


def test_arguments_are_never_guessed(cli, returned, write):
    write("mix.c", "long mix(long a, long b) { return a * 1000 + b; }")
    assert "--arg a=VALUE" in cli("run", "mix.c:mix", status=2).stderr
    assert "a, b" in cli("run", "mix.c:mix", "--arg", "a=1", "--arg", "b=2", "--arg", "c=3", status=2).stderr
    assert returned("mix.c:mix", "--arg", "a=7", "--arg", "b=size", "--size", 12) == "7012"


def test_setups_make_arguments_and_fill_buffers(returned, write):
    write(
        "state.c",
        """
        #include <stdlib.h>
        #include <string.h>
        struct state { long rounds; };
        struct state *setup_state(void) { struct state *s = malloc(sizeof *s); s->rounds = 1000; return s; }
        void setup_text(char *text, size_t size) { memset(text, 'a', size); text[size - 1] = 0; }
        long bench_work(struct state *state, char *text, size_t size) { return state->rounds + strlen(text); }
    """,
    )
    assert returned("state.c", "--size", 100) == "1099"


def test_expect_stops_an_error_path_from_being_timed(document, returned, write):
    write("status.c", "int bench_open(void) { return -1; }")
    assert returned("status.c", "--expect", "-1") == "-1"
    assert "returned -1" in only(document("run", "status.c", "--expect", 0, status=3)["benchmarks"])["error"]


def test_cpp_names_references_and_objects(document, returned, write):
    write(
        "names.cpp",
        """
        #include <cstddef>
        namespace outer::inner { static int twice(int size) { return 2 * size; } }
        struct Box { long value; ~Box() {} };
        Box setup_box(std::size_t size) { return Box{long(size)}; }
        long bench_box(const Box &box) { return box.value; }
        Box bench_make() { return Box{1}; }
    """,
    )
    assert returned("names.cpp:outer::inner::twice", "--size", 21) == "42"
    box, make = document("run", "names.cpp", "--size", 5, budget=0.05)["benchmarks"]
    assert (box["returned"], make["status"]) == ("5", "ok")


def test_an_assembly_file(document, returned, write):
    body = "lea 1(%rdi), %rax" if X86 else "add x0, x0, #1"
    write("next.S", f".text\n.globl bench_next\n.type bench_next, %function\nbench_next:\n{body}\nret\n")
    assert returned("next.S:bench_next", "--signature", "long f(long size)", "--size", 41) == "42"
    assert only(document("run", "next.S", budget=0.05)["benchmarks"])["id"] == "next.S:bench_next"


def test_a_library_by_path_and_by_soname(cli, returned, write, tmp_path):
    write("half.c", "double half(double x) { return x / 2; }")
    subprocess.run(["cc", "-shared", "-fPIC", "half.c", "-o", "libhalf.so"], cwd=tmp_path, check=True)
    assert returned("libhalf.so:half", "--signature", "double half(double x);", "--arg", "x=5") == "2.5"
    assert (
        returned(f"{ctypes.util.find_library('c')}:labs", "--signature", "long labs(long)", "--size", 9)
        == "9"
    )
    assert "--signature" in cli("run", "libhalf.so:half", status=2).stderr
    assert (
        "no symbol 'whole'" in cli("run", "libhalf.so:whole", "--signature", "void f(void)", status=2).stderr
    )


def test_flags_reach_the_compiler_and_the_linker(returned, write):
    write("other.c", "int other(void) { return 40; }")
    write("main.c", "int other(void);\nint bench_it(void) { return other() + EXTRA; }")
    assert returned("main.c", "--cflags", "-DEXTRA='1 + 1'", "--ldflags", "other.c") == "42"


def test_a_build_is_cached_until_a_header_changes(cli, write):
    write("value.c", '#include "value.h"\nint bench_value(void) { return VALUE; }')

    def run(value):
        write("value.h", f"#define VALUE {value}")
        done = cli("run", "value.c", "--budget", 0.05, "--expect", value, env={"CYCLEBENCH_DEBUG": "1"})
        return "-shared" in done.stderr

    assert [run(1), run(1), run(2)] == [True, False, True]


def test_a_compile_error_shows_the_compilers_message(cli, write):
    write("broken.c", "int bench_it(void) { return undeclared_name; }")
    message = cli("run", "broken.c", status=2).stderr
    assert (
        "broken.c does not compile" in message and "undeclared_name" in message and "Traceback" not in message
    )


def test_snippets_cost_what_their_chains_do(document):
    one, init = ("imul rax, rbx", "mov ebx, 3") if X86 else ("mul x0, x0, x1", "mov x1, #-3")
    single, triple = document("run", "--asm", one, "--asm", "; ".join([one] * 3), "--asm-init", init)[
        "benchmarks"
    ]
    if single["cycles"] is None:
        pytest.skip("this machine has no cycles")
    assert single["name"] == one and 1.7 < single["cycles"]["value"] < 6
    assert triple["cycles"]["value"] == pytest.approx(3 * single["cycles"]["value"], rel=0.25)


def test_a_bad_snippet_shows_the_assemblers_message_once(cli):
    assert cli("run", "--asm", "frobnicate 1", status=2).stderr.count("frobnicate") <= 3


def test_native_trials_give_latency(document, write):
    write("sum.c", SUM)
    benchmark = only(document("run", "sum.c", "--trials", 2000)["benchmarks"])
    assert benchmark["mode"] == "latency" and 100 < benchmark["percentiles"]["ns"]["p50"]["value"] < 50_000
