/* The loops that find the ceilings, in portable C with vector extensions. Each does `passes` passes
 * and returns the FLOPs or bytes of one. Empty asm statements stop the compiler from folding or
 * merging the work, and cost no instruction. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#if defined(__aarch64__)
#define REGISTER "w"
#else
#include <immintrin.h>
#define REGISTER "v"
#endif

/* Enough chains to fill every pipe through its latency, and few enough to stay in registers. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define CHAINS 24
#else
#define CHAINS 14
#endif

typedef double vector __attribute__((vector_size(VECTOR_BYTES)));
typedef float vector32 __attribute__((vector_size(VECTOR_BYTES)));

#define OPAQUE(x) __asm__ volatile("" : "+" REGISTER(x))
#define UNROLLED _Pragma("GCC unroll 24")

#define APART(c) (chain[c] = c % 2 ? chain[c] + small : chain[c] * one)
#define FUSED(c) OPAQUE(one); chain[c] += one * small

#define PEAK(name, type, element, step, flops)                                  \
    static double name(vector *memory, size_t count, long passes) {             \
        (void)memory, (void)count;                                              \
        type zero = {0}, one = zero + 1, small = zero + (element)1e-9, chain[CHAINS]; \
        OPAQUE(one);                                                            \
        OPAQUE(small);                                                          \
        UNROLLED for (int c = 0; c < CHAINS; c++) chain[c] = one;               \
        for (long i = 0; i < 256 * passes; i++) {                               \
            UNROLLED for (int c = 0; c < CHAINS; c++) {                         \
                step(c);                                                        \
                OPAQUE(chain[c]);                                               \
            }                                                                   \
        }                                                                       \
        return 256.0 * CHAINS * flops * (sizeof(type) / sizeof(element));       \
    }

PEAK(fp64_fma, vector, double, FUSED, 2)
PEAK(fp64_no_fma, vector, double, APART, 1)
PEAK(fp64_scalar_fma, double, double, FUSED, 2)
PEAK(fp64_scalar_no_fma, double, double, APART, 1)
PEAK(fp32_fma, vector32, float, FUSED, 2)
PEAK(fp32_no_fma, vector32, float, APART, 1)
PEAK(fp32_scalar_fma, float, float, FUSED, 2)
PEAK(fp32_scalar_no_fma, float, float, APART, 1)

/* Divides by a typical value, because some dividers are faster with round numbers. */
#define DIVISION(name, type, element)                                           \
    static double name(vector *memory, size_t count, long passes) {             \
        (void)memory, (void)count;                                              \
        type zero = {0}, top = zero + (element)1.7, bottom = zero + (element)1.3; \
        for (long i = 0; i < 1024 * passes; i++) {                              \
            OPAQUE(top);                                                        \
            OPAQUE(bottom);                                                     \
            type quotient = top / bottom;                                       \
            OPAQUE(quotient);                                                   \
        }                                                                       \
        return 1024.0 * (sizeof(type) / sizeof(element));                       \
    }

DIVISION(fp64_division, vector, double)
DIVISION(fp64_scalar_division, double, double)
DIVISION(fp32_division, vector32, float)
DIVISION(fp32_scalar_division, float, float)

/* One operation after another. It returns their number: its rate is one over their latency. */
#define CHAIN(name, type, step)                                                 \
    static double name(vector *memory, size_t count, long passes) {             \
        (void)memory, (void)count;                                              \
        type sum = 1, one = 1, small = (type)1e-9;                              \
        OPAQUE(one);                                                            \
        OPAQUE(small);                                                          \
        for (long i = 0; i < 1024 * passes; i++) {                              \
            sum = step;                                                         \
            OPAQUE(sum);                                                        \
        }                                                                       \
        return 1024;                                                            \
    }

CHAIN(fp64_chain, double, sum * one + small)
CHAIN(fp32_chain, float, sum * one + small)
CHAIN(fp64_add_chain, double, sum + small)

#define OPAQUE_INTEGER(x) __asm__ volatile("" : "+r"(x))

/* Each addition takes one cycle, so their rate is the clock's. */
static double int64_chain(vector *memory, size_t count, long passes) {
    (void)memory, (void)count;
    unsigned long sum = 1, step = 3;
    OPAQUE_INTEGER(step);
    for (long i = 0; i < 128 * passes; i++) {
        UNROLLED for (int c = 0; c < 16; c++) {
            sum += step;
            OPAQUE_INTEGER(sum);
        }
    }
    return 128 * 16;
}

/* Instructions that need no unit run as fast as the core can issue them. */
static double int64_issue(vector *memory, size_t count, long passes) {
    (void)memory, (void)count;
    for (long i = 0; i < 128 * passes; i++) {
#if defined(__aarch64__)
        __asm__ volatile(".rept 47; nop; .endr");
#else
        __asm__ volatile(".rept 47; nopl (%rax); .endr");
#endif
    }
    return 128 * 48;
}

/* A branch on a random bit, which is mispredicted every second time. */
static double int64_misprediction(vector *memory, size_t count, long passes) {
    (void)memory, (void)count;
    static _Thread_local unsigned long kept = 1;
    unsigned long state = kept;
    for (long i = 0; i < 256 * passes; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        if ((long)state < 0) __asm__ volatile("nop");
    }
    kept = state;
    return 128;
}

typedef unsigned integers __attribute__((vector_size(VECTOR_BYTES)));
#define ADDED(c) chain[c] += one
PEAK(int32_add, integers, unsigned, ADDED, 1)

static inline void stream(vector *to, vector value) {
#if defined(__aarch64__)
    __asm__ volatile("stnp %d1, %d2, %0" : "=Q"(*to) : "w"(value[0]), "w"(value[1]));
#elif VECTOR_BYTES == 64
    _mm512_stream_pd((double *)to, value);
#elif VECTOR_BYTES == 32
    _mm256_stream_pd((double *)to, value);
#else
    _mm_stream_pd((double *)to, value);
#endif
}

/* The memory is cut into `arrays` parts a, b, c, d, set off against each other within a page so that
 * loads do not wait for unrelated stores. `moved` counts what the code reads and writes: a line
 * that is fetched only to be overwritten (write-allocate) does not count. */
enum { BLOCK = 8, STAGGER = 13 * 64 / VECTOR_BYTES, PAGE = 4096 / VECTOR_BYTES, SPARE = 8 * PAGE };

#define PATTERN(name, arrays, moved, body)                                                   \
    static double name(vector *memory, size_t count, long passes) {                          \
        size_t n = count / arrays / BLOCK * BLOCK, apart = (n + PAGE - 1) / PAGE * PAGE + STAGGER; \
        vector one = (vector){0} + 1, zero = {0};                                            \
        OPAQUE(one);                                                                         \
        OPAQUE(zero);                                                                        \
        while (passes--) {                                                                   \
            vector *a = memory, *b = a + apart, *c = b + apart, *d = c + apart, *end = a + n; \
            for (; a < end; a += BLOCK, b += BLOCK, c += BLOCK, d += BLOCK) {                \
                UNROLLED for (int i = 0; i < BLOCK; i++) { body; }                           \
            }                                                                                \
            __asm__ volatile("" ::: "memory");                                               \
        }                                                                                    \
        return (double)moved * n * VECTOR_BYTES;                                             \
    }

/* The same with one vector an iteration, as compilers write it. Zen 3 then does three accesses a
 * cycle, and unrolled only two. */
#define ROLLED(name, arrays, moved, body)                                                    \
    static double name(vector *memory, size_t count, long passes) {                          \
        size_t n = count / arrays, apart = (n + PAGE - 1) / PAGE * PAGE + PAGE / 4;          \
        vector zero = {0}, *a = memory, *b = a + apart, *c = b + apart;                      \
        OPAQUE(zero);                                                                        \
        (void)c;                                                                             \
        while (passes--) {                                                                   \
            for (size_t i = 0; i < n; i++) { body; }                                         \
            __asm__ volatile("" ::: "memory");                                               \
        }                                                                                    \
        return (double)moved * n * VECTOR_BYTES;                                             \
    }

#define AT(array) (((volatile vector *)array)[i])
#define LOAD(array) __extension__({ vector loaded = AT(array); OPAQUE(loaded); })

PATTERN(load, 1, 1, LOAD(a))
PATTERN(load2, 2, 2, LOAD(a); LOAD(b))
PATTERN(load4, 4, 4, LOAD(a); LOAD(b); LOAD(c); LOAD(d))
PATTERN(store, 1, 1, AT(a) = one)
PATTERN(copy, 2, 2, AT(b) = AT(a))
PATTERN(triad, 3, 3, AT(c) = a[i] + zero * b[i])
PATTERN(update, 1, 2, AT(a) = AT(a))
PATTERN(update2, 2, 4, AT(a) = AT(a); AT(b) = AT(b))
PATTERN(daxpy, 2, 3, AT(b) = b[i] + zero * a[i])
ROLLED(rolled_triad, 3, 3, AT(c) = a[i] + b[i])
ROLLED(rolled_daxpy, 2, 3, AT(b) = b[i] + zero * a[i])
PATTERN(streaming_store, 1, 1, stream(a + i, one))
PATTERN(streaming_copy, 2, 2, stream(b + i, a[i]))
PATTERN(streaming_triad, 3, 3, stream(c + i, a[i] + zero * b[i]))
