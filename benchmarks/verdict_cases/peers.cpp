// KERNEL on SIZE elements: as a Google Benchmark or, with CALLS as its argument, as a plain program.
#include <cstdint>
#include <cstdlib>
#include <vector>

extern "C" void KERNEL(int64_t n, const double *x, double *y);

static std::vector<double> x(SIZE, 0.5), y(OUTPUTS);

#ifdef GOOGLE
#include <benchmark/benchmark.h>

static void kernel(benchmark::State &state) {
    for (auto _ : state) KERNEL(SIZE, x.data(), y.data());
}
BENCHMARK(kernel)->UseRealTime();
BENCHMARK_MAIN();
#else
int main(int, char **argv) {
    for (long calls = std::atol(argv[1]); calls--;) KERNEL(SIZE, x.data(), y.data());
}
#endif
