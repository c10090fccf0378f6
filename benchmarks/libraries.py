"""The main job on real input: the system's libsodium, NumPy and the random sources."""

from running import cyclebench
from scorecard import part, row, table

SODIUM = {
    "SHA-256": ("crypto_hash_sha256", "unsigned char *out, const unsigned char *in, unsigned long long size"),
    "ChaCha20": (
        "crypto_stream_chacha20",
        "unsigned char *out, unsigned long long size, const unsigned char *nonce, const unsigned char *key",
    ),
}


def described(figure, entry):
    flags = "".join(f", `{notice['code']}`" for notice in entry["notices"])
    if figure is None:
        return f"not measured{flags}"
    interval = "" if figure["low"] is None else f" ({figure['low']:,.5g} to {figure['high']:,.5g})"
    return f"{figure['value']:,.5g}{interval}, {figure['source']}{flags}"


@part("libsodium")
def sodium():
    for name, (symbol, parameters) in SODIUM.items():
        target = f"libsodium.so.23:{symbol}", "--signature", f"int f({parameters})", "--expect", 0
        fit = cyclebench("run", *target, "--size", "1K,4K,16K,64K", "--budget", 2)[0]["fits"][0]
        row(f"libsodium's {name}, per byte", described(fit["cycles_per_unit"], fit), 1)


@part("NumPy")
def numpy_sum():
    setup = "import numpy; x = numpy.random.default_rng(1).random(1000)"
    benchmark = cyclebench("run", "-c", "x.sum()", "--setup", setup, "--budget", 3)[0]["benchmarks"][0]
    row("NumPy's sum of 1,000 doubles", described(benchmark["cycles"], benchmark), 1)


@part("Random sources")
def random_sources():
    for benchmark in cyclebench("run", "rng")[0]["benchmarks"]:
        row(f"1 KiB from {benchmark['name']}", described(benchmark["cycles"], benchmark), 1)


if __name__ == "__main__":
    with table(__file__):
        sodium()
        numpy_sum()
        random_sources()
