// Four benchmarks. EXTRA is the share of further work in the fourth.
#include <benchmark/benchmark.h>

#include <cstdint>

static void Hash(benchmark::State &state) {
    long turns = 1000 * (state.range(0) + 1) * (state.range(0) == 3 ? 1 + EXTRA : 1);
    for (auto _ : state) {
        uint64_t hash = 1;
        for (long i = 0; i < turns; i++) hash = (hash ^ i) * 0x100000001b3u;
        benchmark::DoNotOptimize(hash);
    }
}
BENCHMARK(Hash)->DenseRange(0, 3);
BENCHMARK_MAIN();
