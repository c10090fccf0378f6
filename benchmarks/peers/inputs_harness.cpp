// The careful harnesses that one would write by hand, and Google Benchmark as it is usually written.
// Usage: harness rotating|flushed|google NAME SIZE. The first two print the ns for a call in each of many passes.
#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "inputs.cpp"

static double now_ns() {
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

static std::mt19937_64 random_bits;

template <class T> static void refill(std::vector<T> &values) {
    for (T &each : values) each = (T)random_bits();
}

static void flush(const void *data, size_t bytes) {
    for (const char *line = (const char *)data; line < (const char *)data + bytes + 64; line += 64) {
#ifdef __x86_64__
        __asm__ volatile("clflush (%0); mfence" : : "r"(line) : "memory");
#else
        __asm__ volatile("dc civac, %0; dsb sy" : : "r"(line) : "memory");
#endif
    }
}

template <class T, class F> static void measure(const std::string &how, F *volatile function, size_t size) {
    size_t inputs = how == "rotating" ? (64 << 10) / sizeof(T) / size : 1;
    std::vector<T> pool(inputs * size + 64);
    T *first = (T *)(((uintptr_t)pool.data() + 63) & ~(uintptr_t)63);
    refill(pool);
    if (how == "google") {
        benchmark::RegisterBenchmark("it", [&](benchmark::State &state) {
            for (auto _ : state) function(first, size);
        });
        benchmark::RunSpecifiedBenchmarks();
        return;
    }
    for (double end = now_ns() + 0.3e9; now_ns() < end;) {
        refill(pool);
        if (how == "flushed") flush(first, size * sizeof(T));
        double before = now_ns(), start = now_ns();
        for (size_t i = 0; i < inputs; i++) function(first + i * size, size);
        printf("%f\n", (now_ns() - start - (start - before)) / inputs);
    }
}

int main(int count, char **words) {
    benchmark::Initialize(&count, words);
    std::string how = words[1], name = words[2];
    size_t size = atol(words[3]);
    if (name == "branchy") measure<uint8_t>(how, branchy, size);
    if (name == "by_qsort") measure<int>(how, by_qsort, size);
    if (name == "by_std_sort") measure<int>(how, by_std_sort, size);
    if (name == "sum") measure<uint64_t>(how, sum, size);
}
