from collections.abc import Sequence

from _typeshed import WriteableBuffer

CHAIN_LENGTH: int
SAMPLE_BYTES: int

def take_samples(
    lanes: tuple[tuple[object, ...], ...],
    samples: WriteableBuffer,
    status: WriteableBuffer,
    side: int,
    schedule: bytes,
    loops: int,
    max_samples: int,
    round_length: int,
    samples_per_turn: int,
    rewarm_loops: int,
    warm_up_ticks: int,
    limit_ticks: int,
    wait_on: int,
    hand_to: tuple[int, ...],
    probe_turns: int,
    loop_weights: Sequence[float],
    stack_offset: int,
    counters: object,
    counted_control: int,
    spin_ticks: int,
    microsecond_ticks: int,
    stir_turns: int,
    reads_usage: bool,
) -> int: ...
def time_chains(turns: int, /) -> tuple[float, float, float, float]: ...
def await_free_core(
    probe_turns: int, loop_weights: Sequence[float], clean_ratio: float, patience_ticks: int, /
) -> bool: ...
def ticks_fenced() -> int: ...
