"""/proc/cpuinfo from real machines of five architectures, and from none."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclebench.machine.cores import name_core
from cyclebench.machine.cpuinfo import CpuInfo, parse_cpuinfo

# A part of the name, the core, and the declared rate of the timer.
DUMPS = {
    "amd-epyc-7451": ("EPYC 7451", "Zen", None),
    "amd-zen3": ("Ryzen 9 5950X", "Zen 3", None),
    "amd-zen5": ("Ryzen 9 9950X", "Zen 5", None),
    "arm64-apple-m1": (None, None, None),
    "arm64-big-little": (None, None, None),
    "arm64-neoverse-v2": (None, "Neoverse V2", None),
    "intel-core-ultra-285": ("Ultra 9 285", "Lion Cove", None),
    "intel-laptop": ("i5 CPU M 560", None, None),
    "intel-sapphirerapids": ("Platinum 8480+", "Golden Cove", None),
    "ppc64-power7": ("POWER7", None, 512e6),
    "ppc64le-power9-no-trailer": ("POWER9", None, None),
    "riscv64-spacemit-x60": ("X60", None, None),
    "riscv64-visionfive2": ("u74-mc", None, None),
    "s390x-lpar": ("IBM/S390", None, None),
    "vm-virtualbox": ("i5-3317U", None, None),
    "vm-vmware": ("Opteron", None, None),
}
KEYS = [
    "processor",
    "model name",
    "model",
    "cpu family",
    "cpu MHz",
    "timebase",
    "CPU part",
    "CPU implementer",
    "flags",
]


@pytest.mark.parametrize("dump", DUMPS)
def test_a_real_dump(shared_data, dump):
    text = (shared_data / "cpuinfo" / f"{dump}.txt").read_text()
    info, (name, core, timebase_hz) = parse_cpuinfo(text), DUMPS[dump]
    assert name in info.name if name else info.name is None
    assert (name_core(info), info.timebase_hz) == (core, timebase_hz)
    assert parse_cpuinfo(text.replace("\n", "\r\n")) == info


def test_each_core_of_a_real_hybrid_cpu_is_its_own(shared_data):
    text = (shared_data / "cpuinfo" / "arm64-big-little.txt").read_text()
    assert [parse_cpuinfo(text, cpu).part for cpu in (0, 3, 5, 7)] == [0xD46, 0xD4D, 0xD47, 0xD4E]


@given(st.lists(st.integers(0, 0xFFF), min_size=1, max_size=8), st.integers(1, 10**10))
def test_each_cpu_gets_its_own_entry_and_the_trailer(parts, hz):
    text = "".join(f"processor\t: {cpu}\nCPU part\t: {part:#05x}\n\n" for cpu, part in enumerate(parts))
    found = [parse_cpuinfo(f"{text}timebase\t: {hz}\n", cpu) for cpu in range(len(parts))]
    assert found == [CpuInfo(part=part, timebase_hz=hz) for part in parts]


@pytest.mark.parametrize("rate", ["", "0", "0.000", "unknown", "-5", "nan", "inf", "1e999", "2,5"])
def test_a_rate_that_is_no_rate_is_unknown(rate):
    assert parse_cpuinfo(f"timebase : {rate}\ncpu MHz : {rate}\n") == CpuInfo()


@given(
    st.lists(st.tuples(st.sampled_from(KEYS), st.text("0123456789x.-: ") | st.text())),
    st.none() | st.integers(0, 2),
)
def test_any_text_parses_or_reads_as_unknown(lines, cpu):
    info = parse_cpuinfo("".join(f"{key}\t: {value}\n" for key, value in lines), cpu)
    assert all(rate is None or 0 < rate < float("inf") for rate in (info.timebase_hz, info.clock_hz))
    assert all(number is None or number >= 0 for number in (info.family, info.model, info.part))
    assert info.name != "" and name_core(info) != ""


@pytest.mark.parametrize(
    ("model", "names"),
    [(0xAA, ("Redwood Cove", "Crestmont")), (0xAD, ("Redwood Cove",)), (0xCC, ("Cougar Cove", "Darkmont"))],
    ids=["Meteor Lake", "Granite Rapids", "Panther Lake"],
)
def test_recent_intel_cores_are_named(model, names):
    info = parse_cpuinfo(f"vendor_id: GenuineIntel\ncpu family: 6\nmodel: {model}")
    assert (name_core(info), name_core(info, efficient=True))[: len(names)] == names
