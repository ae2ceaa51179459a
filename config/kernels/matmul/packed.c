// Keeps a tile of C in vector registers through a long run of k, so that loads no longer outnumber
// FMAs. A and B are first copied into the order in which that loop reads them (Goto and van de
// Geijn, 2008): a panel of A stays in L1 while the panels of a block of B stream from L2.
#include <stdint.h>
#include <string.h>

// The tile is ROWS × VECTORS registers; a row of B and an element of A take most of the rest.
#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, USUAL_ROWS = 6, USUAL_VECTORS = 4, BLOCK_BYTES = 512 << 10 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32, USUAL_ROWS = 6, USUAL_VECTORS = 2, BLOCK_BYTES = 256 << 10 };
#elif defined(__aarch64__)
enum { VECTOR_BYTES = 16, USUAL_ROWS = 5, USUAL_VECTORS = 4, BLOCK_BYTES = 512 << 10 };
#else
enum { VECTOR_BYTES = 16, USUAL_ROWS = 4, USUAL_VECTORS = 2, BLOCK_BYTES = 128 << 10 };
#endif

// The kernel `tuned_matmul` gives all of these as tunables.
#ifndef ROWS
#define ROWS USUAL_ROWS
#define VECTORS USUAL_VECTORS
#define KC 256                                // A block of B has KC rows
#define NC (BLOCK_BYTES / sizeof(REAL) / KC)  // and about NC columns.
#define MC (176 * ROWS)                       // About this many rows of A use each block of B.
#define UNROLL 4                              // Of the loop over k.
#define PREFETCH 0                            // How many rows ahead B is fetched, if at all.
#define PAD 0                                 // Elements between the rows of a panel of A.
#endif

enum {
    LANES = VECTOR_BYTES / sizeof(REAL),
    COLUMNS = VECTORS * LANES,
    DEPTH = KC,
    WIDTH = (NC + COLUMNS - 1) / COLUMNS * COLUMNS,
    HEIGHT = (MC + ROWS - 1) / ROWS * ROWS,
    STRIDE = DEPTH + PAD,
    LINE = 64 / sizeof(REAL),
};

typedef REAL vector __attribute__((vector_size(VECTOR_BYTES)));
typedef REAL unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));

#define PRAGMA(words) _Pragma(#words)
#define UNROLLED_BY(count) PRAGMA(GCC unroll count)
#define UNROLLED UNROLLED_BY(16)

static REAL packed_a[HEIGHT * STRIDE] __attribute__((aligned(64)));
static vector packed_b[WIDTH * DEPTH / LANES + PREFETCH * VECTORS] __attribute__((aligned(64)));

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// A panel is ROWS rows, STRIDE apart whatever n is. Rows past the matrix are zero.
static void pack_a(int64_t n, const REAL *A, int64_t rows, int64_t depth, REAL *panel) {
    for (int64_t i = 0; i < ROWS; i++) {
        if (i < rows) memcpy(panel + i * STRIDE, A + i * n, depth * sizeof(REAL));
        else memset(panel + i * STRIDE, 0, depth * sizeof(REAL));
    }
}

// A panel is COLUMNS columns, row after row. Columns past the matrix are zero.
static void pack_b(int64_t n, const REAL *B, int64_t width, int64_t depth) {
    for (int64_t k = 0; k < depth; k++)
        for (int64_t j = 0; j < width; j += COLUMNS) {
            vector *to = packed_b + j / LANES * depth + k * VECTORS;
            const REAL *from = B + k * n + j;
            if (j + COLUMNS <= width) {
                UNROLLED for (int v = 0; v < VECTORS; v++) to[v] = ((const unaligned *)from)[v];
            } else {
                memset(to, 0, COLUMNS * sizeof(REAL));
                memcpy(to, from, (width - j) * sizeof(REAL));
            }
        }
}

__attribute__((noinline))
#if defined(__clang__)
__attribute__((min_vector_width(8 * VECTOR_BYTES)))
#endif
static void multiply_tile(int64_t depth, const REAL *a, const vector *b, REAL *C, int64_t stride, int add) {
    vector tile[ROWS][VECTORS];
    UNROLLED for (int i = 0; i < ROWS; i++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) tile[i][v] = (vector){0};
        // The tile of C is wanted only at the end; by then it has arrived.
        UNROLLED for (int j = 0; j <= COLUMNS; j += LINE) __builtin_prefetch(C + i * stride + j, 1);
    }
    UNROLLED_BY(UNROLL) for (int64_t k = 0; k < depth; k++) {
        UNROLLED for (int j = 0; j < (PREFETCH ? COLUMNS : 0); j += LINE)
            __builtin_prefetch((const REAL *)(b + (k + PREFETCH) * VECTORS) + j);
        UNROLLED for (int i = 0; i < ROWS; i++)
            UNROLLED for (int v = 0; v < VECTORS; v++) tile[i][v] += a[i * STRIDE + k] * b[k * VECTORS + v];
    }
    UNROLLED for (int i = 0; i < ROWS; i++) {
        unaligned *row = (unaligned *)(C + i * stride);
        UNROLLED for (int v = 0; v < VECTORS; v++) row[v] = tile[i][v] + (add ? (vector)row[v] : (vector){0});
    }
}

// At the edges of C, a whole tile is computed aside, and the part that exists is taken from it.
static void multiply_edge(int64_t depth, const REAL *a, const vector *b, REAL *C, int64_t n, int add, int64_t rows, int64_t columns) {
    REAL tile[ROWS * COLUMNS];
    multiply_tile(depth, a, b, tile, COLUMNS, 0);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) C[i * n + j] = (add ? C[i * n + j] : 0) + tile[i * COLUMNS + j];
}

void matmul(int64_t n, const REAL *A, const REAL *B, REAL *C) {
    for (int64_t top = 0; top < n; top += HEIGHT)
        for (int64_t k = 0; k < n; k += DEPTH)
            for (int64_t left = 0; left < n; left += WIDTH) {
                int64_t bottom = least(top + HEIGHT, n), depth = least(DEPTH, n - k), width = least(WIDTH, n - left);
                pack_b(n, B + k * n + left, width, depth);
                for (int64_t i = top; i < bottom; i += ROWS) {
                    REAL *a = packed_a + (i - top) * STRIDE;
                    int64_t rows = least(ROWS, bottom - i);
                    if (left == 0) pack_a(n, A + i * n + k, rows, depth, a);
                    for (int64_t j = 0; j < width; j += COLUMNS) {
                        const vector *b = packed_b + j / LANES * depth;
                        REAL *c = C + i * n + left + j;
                        if (rows == ROWS && j + COLUMNS <= width) multiply_tile(depth, a, b, c, n, k > 0);
                        else multiply_edge(depth, a, b, c, n, k > 0, rows, least(COLUMNS, width - j));
                    }
                }
            }
}
