/* Loops with known traffic and branches, for caches of 32 KiB, 128 KiB and 1 MiB. */
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNTED __attribute__((noinline))
enum { N = 1 << 19 }; /* 4 MiB of doubles */
static _Alignas(4096) double a[N], b[N], c[N];
static _Alignas(4096) int places[N / 8];

COUNTED void fill(double *x) { for (long i = 0; i < N; i++) x[i] = i; }
COUNTED void triad(void) { for (long i = 0; i < N; i++) a[i] = b[i] + 3 * c[i]; }
COUNTED void stream(void) { for (long i = 0; i < N; i += 2) _mm_stream_pd(a + i, _mm_set1_pd(1)); }

COUNTED double scan(volatile double *x, long count, long step) {
    double sum = 0;
    for (long i = 0; i < count; i += step) sum += x[i];
    return sum;
}

COUNTED double in_l2(void) {
    double sum = 0;
    for (int pass = 0; pass < 64; pass++)
        for (long i = 0; i < 8192; i++) sum += ((volatile double *)c)[i];
    return sum;
}

COUNTED __attribute__((target("avx2"))) double gather(void) {
    __m256d sum = {0};
    for (long i = 0; i < N / 8; i += 4) sum += _mm256_i32gather_pd(b, _mm_load_si128((__m128i *)(places + i)), 8);
    return sum[0];
}

COUNTED void repeat(void *to, void *from, long bytes) { __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory"); }

#define BRANCHES(name, test) \
    COUNTED void name(unsigned long x) { \
        for (int i = 0; i < 100000; i++, x = x * 6364136223846793005u + 1) \
            if (test) __asm__ volatile("nop"); \
    }
BRANCHES(random_branch, x >> 63)
BRANCHES(periodic_branch, i % 3)

COUNTED void by_the_clock(void) {
    double sum = 0;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;)
        for (long i = 0; i < 4096; i++) sum += ((volatile double *)c)[i];
    a[0] = sum;
}

int main(int argc, char **argv) {
    (void)argc;
    if (!strcmp(argv[1], "clock")) return by_the_clock(), 0;
    for (int pass = 0; !strcmp(argv[1], "column"); pass++)
        if (scan(a, N, 512) || pass == 200) return 0;
    for (int i = 0; i < N / 8; i++) places[i] = 8 * (i * 7919 % (N / 8));
    fill(b), fill(c), triad(), scan(b, N, 1), in_l2(), stream(), scan(c, N, 1), gather(), repeat(a, c, sizeof a), scan(b, N, 1);
    random_branch(1), periodic_branch(1);
    return 0;
}
