"""Every constant that was fitted to a host, with where it was measured. All were KVM guests with two CPUs."""

# The reference chains

NEAR_WHOLE = 0.05
"""How far from a whole number of adds a multiply may read. Zen 3, Zen 5 and Skylake read within 2.5%."""
CHAINS_AGREE_WITHIN = 0.02
"""Past this, an interrupt hit one of a sample's two chains. Zen 3's turbo moves less within a sample."""
X86_PATIENCE_S = 1.0
"""On Zen 3, a sibling slowed the add chain by a third or more, for tens of milliseconds on end."""
LONG_CALL_NS, LONG_CALL_SHARE = 10e6, 0.05
"""Two probes say little about a long call. On Skylake, one of 100 ms read 3.3% high, and up to 5%."""

LAUNCH_NS = 300_000
"""The most of a launch that is in no CPU time of the command's. Zen 4."""

# The canary

CLEAN_MARGIN = 1.05
"""A canary counts as clean up to this multiple of what it reads on an idle core."""
WOKEN_MARGIN = 1.1
"""How much slower a canary may be on a CPU that has just been idle. Zen 3's is 5 to 8% slower."""
LEVEL_SHARE = 0.03
"""The quantile that is taken for an idle core's. Skylake's was idle for 15% of samples, which read within 3% of it."""
BRANCH_ALONE, BRANCH_SHARED = 1.2, 1.4
"""Cycles for a turn of the branch loop. Zen 3 and Zen 4 take 1 alone, and 1.5 to 2 beside a stalled sibling."""
JUMP_PREDICTED, JUMP_UNPREDICTED = 5.0, 10.0
"""Cycles for a turn of the jump loop. Skylake takes 2 when it predicts the jump, and 21 when it does not."""

# A shared core

MAX_SLOWDOWN, MIN_SLOWDOWN = 2.2, 1.01
"""What a busy sibling can cost. A Python loop lost 1.8 times on Zen 5, and 1.9 on Skylake."""
LIGHT_TO_HEAVY, LOSS_PER_SWING = 0.35, 3.5
"""Between a light sibling and a heavy one, Zen 3's canary swings by 35%. Chains and hashes there had lost at most
2.6 times as much as they swung themselves."""
MIN_SWING, MAX_SWING = 0.05, 0.1
"""The canary's swing that tells anything, and the body's past which anything is possible. Zen 3."""

# How far the host alone can lift a mean above the typical sample

INTERRUPT_SHARE = 0.03
"""Timer and hypervisor interrupts, where they were not measured. On Zen 5 they added 1 to 5% to a multiply chain."""
UNSEEN_INTERRUPT_SHARE = 0.02
"""Where an idle loop measured them: the most that a body lost beyond the loop's loss. On Zen 3 a chain lost 0.7 to 2%
more than the loop, since it ran 19% slower for a whole sample after the kernel had run."""
INTERRUPT_COUNT_SHARE = 0.05
"""The same for an event that is counted in the kernel too. Under QEMU they added 3% to a loop's instructions."""
OFTEN_INTERRUPTED_NS, MOSTLY_INTERRUPTED_NS = (50_000, 100_000), (200_000, 300_000)
"""The lengths between which a quarter of the samples come to meet one, and three quarters. On Zen 3, 21% of the
stretches of 60 us did, 29% of 90 us, 53% of 180 us and 78% of 300 us."""
HIDDEN_BURST_SHARE = 0.08
"""A sibling's bursts that fall between two clean canaries, if the core is always busy. On Skylake, busy for 85% of
samples, they added 4 to 6% to a Python loop; on Zen 5, busy for 20 to 90%, up to 4%."""

# Samples

BATCH_NS, BATCH_STEPS = 30_000, 1000
"""Short batches dodge interrupts, and fit between a sibling's bursts. Zen's timer steps by 10 ns."""
PAIRED_BATCH_NS = 70_000
"""On Zen 5, a second of 30 or 60 us batches gave a ratio of means to 0.24%, of 120 us to 0.29% and of 300 us to 0.44%.
Handing over the CPU and the probes take about 20 us for each."""
RESOLUTION_SHARE, NATIVE_RESOLUTION_NS = 0.15, 0.6
"""How far an empty body's reading moves with its address, as a share of the loop's cost and for a native call. Zen 3."""
COUNTED_RESOLUTION_CYCLES = 1.0
"""A counter sees single cycles, but where the empty call's code lies is worth as much. QEMU's PMU."""
CALL_OVERLAP_CYCLES = 16
"""A function's first cycles overlap the call, which we subtract. Measured at 12 on Zen 3."""

# Inputs

INPUTS_DIFFER, INPUTS_DIFFER_AT_A_GLANCE = 0.08, 0.5
"""How much new content must change a cost for `auto` to use it, over several rounds and over one."""
LEARNING_S = 0.001
"""How long `auto` lets the predictor learn one input in each round."""
FAULT_NS = 4_000
"""What each page fault adds to a first call. Zen 3."""
CODE_FAULTS, PAGE_TOUCH_NS = 128, 1.0
"""The faults that any first call may have, and the least that a call spends on each page that it uses. Bounds, not
measurements."""
CHANGED_FIRST_CALL, CACHED_FIRST_CALL = (3, 40_000), (300, 100_000)
"""A first call is suspect beyond this many later ones plus this time: if its input was seen to change, and if not.
Cold caches add up to 40 us on Zen 3."""
PAUSE_NS = 5_000_000
"""What a read from the disk, or the hypervisor, may add to one first call. A bound, not a measurement."""
DRIFT_UP, DRIFT_DOWN = 1.1, 0.5
"""A worker's last samples over its first. A core that is warming up can nearly halve a cost on Zen 3."""

# Profiles

PROFILE_PERIOD_NS = 100_000
"""Between samples. On Zen 4, that finds a function that adds 5% to a call of 1 ms within a few seconds."""
MAX_PROFILED_SLOWDOWN = 4
"""The most that the profiler's interruptions are taken to slow running code. A bound, not a measurement."""

# Regions

UNSEEN_MOVE = 0.26
"""How far the clock may lie beyond the readings at two ends. Zen 5's moved this much between runs seconds apart."""
MIN_UNSEEN_MOVE = 0.05
"""The same, however close the readings. Interrupts alone added 1 to 5% to a chain on Zen 5."""

# Saved files

DRIFT = {"ns": 0.08, "cycles": 0.025}
EVENT_DRIFT = 0.05
"""The standard deviation of a figure between runs, beyond what its own interval shows. From Zen 5, whose clock
moved by 26% between runs; not checked elsewhere."""
