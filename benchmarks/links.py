"""Links beside their peers: two lock-free queues, the bare cache line, and NetPIPE.

Each row takes turns with its peer on the same two CPUs, and gives the median of the turns' ratios, because a
hypervisor may move the CPUs nearer or farther between turns.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from statistics import median

from running import PEERS, runs, scratch
from scorecard import not_measured, part, row, table

import cyclebench as cb
from cyclebench.units import format_ns, format_size

CYCLEBENCH = [sys.executable, "-m", "cyclebench"]
# NetPIPE's receiver and mpirun listen on every interface, so they get a network that has only loopback.
PRIVATE_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
IN_PRIVATE_NETWORK = "--in-private-network"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
RING_LAG_NS = 20000
TURNS = runs(5)
# NetPIPE reports its best trial. Long ones would give it the nearest of several placements, and us a typical one.
NETPIPE_TRIAL_NS = 20e6
# Without NDEBUG, ReaderWriterQueue checks for re-entry on a line that both threads write.
PEER_FLAGS = ["-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-pthread"]


def output(*command, **options):
    words = list(map(str, command))
    return subprocess.run(words, check=True, capture_output=True, text=True, timeout=120, **options).stdout


def ratio(ours, theirs):
    return median(a / b for a, b in zip(ours, theirs, strict=True))


def both(ours, theirs):
    return f"{format_ns(median(ours), 3)} against {format_ns(median(theirs), 3)}"


@part("Ring against queues")
def queues(cpus, folder):
    program = folder / "queues"
    try:
        output("c++", *PEER_FLAGS, PEERS / "queues.cpp", "-o", program)
    except (OSError, subprocess.CalledProcessError):
        not_measured("Ring against queues", "needs c++, libboost-dev and libreaderwriterqueue-dev")
        return
    peers = {"boost": ("boost::lockfree::spsc_queue", 1.2), "moodycamel": ("ReaderWriterQueue", 1.0)}
    for size in (240, 8):
        ours, theirs = [], {(peer, lag_ns): [] for peer in peers for lag_ns in (0, RING_LAG_NS)}
        for _ in range(TURNS):
            ours.append(cb.pong(sizes=size, cpus=cpus).links[0].stream_ns.value)
            for (peer, lag_ns), times in theirs.items():
                times.append(float(output(program, peer, size, *cpus, lag_ns)))
        for (peer, lag_ns), times in theirs.items():
            name, target = peers[peer]
            what = f"Ring, streaming {size} bytes, against {name}"
            measured = f"{ratio(times, ours):.2f} times the rate ({both(ours, times)})"
            if lag_ns:
                row(f"{what} whose receiver is given the ring's pause", measured, TURNS)
            else:
                row(what, measured, TURNS, f"at least {target}", ratio(times, ours) >= target)


@part("Ring against the bare cache line")
def ring_latency(cpus):
    links = [cb.pong("ring,line", sizes=8, cpus=cpus).links for _ in range(TURNS)]
    ring, line = ([pair[at].one_way_ns.value for pair in links] for at in (0, 1))
    row(
        "Ring, one way at 8 bytes, against the bare cache line",
        f"{ratio(ring, line):.2f} times ({both(ring, line)})",
        TURNS,
        "at most 1.5",
        ratio(ring, line) <= 1.5,
    )


def netpipe(transport, cpus, folder, *options):
    """Runs NetPIPE, pinned as we are, and returns the one-way time of its last size."""
    results = folder / "netpipe.out"
    first, second = (["taskset", "-c", str(cpu)] for cpu in cpus)
    options = [*map(str, options), "-o", str(results)]
    if transport == "mpi":
        output(*MPIRUN, "-n", 1, *first, "NPopenmpi", *options, ":", "-n", 1, *second, "NPopenmpi", *options)
    else:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder}
        with subprocess.Popen([*second, "NPtcp", *options], **quiet) as receiver:
            try:
                time.sleep(0.1)
                output(*first, "NPtcp", "-h", "127.0.0.1", *options)
            finally:
                receiver.kill()
    # Its column of seconds has too few digits, so the time comes from its megabits (of 2**20) a second.
    size, megabits_per_s, _ = map(float, results.read_text().splitlines()[-1].split())
    return size * 8 / (megabits_per_s * 2**20) * 1e9


@part("Latency against NetPIPE")
def latency(transport, size, cpus, folder):
    launcher = [*MPIRUN, "-n", 2] if transport == "mpi" else []
    options = ["--transport", transport, "--size", size, "--cpus", ",".join(map(str, cpus)), "--json"]
    ours, theirs = [], []
    for _ in range(TURNS):
        document = json.loads(output(*launcher, *CYCLEBENCH, "pong", *options))
        ours.append(document["links"][0]["one_way_ns"]["value"])
        repeats = round(NETPIPE_TRIAL_NS / (2 * ours[-1]))
        theirs.append(netpipe(transport, cpus, folder, "-l", size, "-u", size, "-p", 0, "-n", repeats))
    off = ratio(ours, theirs) - 1
    row(
        f"{transport.upper()} latency at {format_size(size)}, against NetPIPE",
        f"{off:+.1%} ({both(ours, theirs)}); {min(ours) / min(theirs) - 1:+.1%} in the best turn of each",
        TURNS,
        "within 15%",
        abs(off) <= 0.15,
    )


@part("`cores` against NetPIPE")
def whole_process(transport, cpus, folder):
    def timed(call, *args):
        start = time.perf_counter()
        call(*args)
        return (time.perf_counter() - start) * 1e9

    ours, theirs = [], []
    for _ in range(runs(1)):
        ours.append(timed(output, *CYCLEBENCH, "cores", "--cpus", ",".join(map(str, cpus))))
        theirs.append(timed(netpipe, transport, cpus, folder, "-u", 64))
    row(
        "`cores` on two CPUs, whole process, against NetPIPE's sweep to 64 bytes",
        f"{ratio(ours, theirs):.3f} of the time ({both(ours, theirs)})",
        len(ours),
        "under 0.5",
        ratio(ours, theirs) < 0.5,
    )


def against_netpipe(cpus, folder):
    programs = {"mpi": ("NPopenmpi", "mpirun", "mpicc"), "tcp": ("NPtcp",)}
    present = [name for name, needed in programs.items() if all(map(shutil.which, needed))]
    for transport, needed in programs.items():
        if transport not in present:
            not_measured(f"{transport.upper()} latency against NetPIPE", f"needs {', '.join(needed)}")
            continue
        for size in (8, 65536):
            latency(transport, size, cpus, folder)
    if present:
        whole_process(present[0], cpus, folder)


def enter_private_network():
    """Start this script again in a network that has only loopback. Return if the system cannot make one."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    try:
        output(*PRIVATE_NETWORK, "true")
    except (OSError, subprocess.CalledProcessError):
        return
    os.execvp(PRIVATE_NETWORK[0], [*PRIVATE_NETWORK, sys.executable, __file__, IN_PRIVATE_NETWORK])


def main(folder):
    try:
        cpus = cb.pong("line").links[0].cpus
    except cb.CyclebenchError as error:
        not_measured("Every row", error.cause)
        return
    if not cpus:
        not_measured("Every row", "needs a system that can pin")
        return
    queues(cpus, folder)
    ring_latency(cpus)
    if IN_PRIVATE_NETWORK in sys.argv:
        against_netpipe(cpus, folder)
    else:
        not_measured("Against NetPIPE", "needs `ip` and `unshare --map-root-user --net`")


if __name__ == "__main__":
    if IN_PRIVATE_NETWORK not in sys.argv:
        enter_private_network()
    with table(__file__), scratch() as folder:
        main(folder)
