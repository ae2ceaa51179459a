// Keeps a tile of C in vector registers through a long run of k, so that loads no longer outnumber
// FMAs. A and B are first copied into the order in which that loop reads them (Goto and van de
// Geijn, 2008): a panel of A stays in L1 while the panels of a block of B stream from L2.
#include <stdint.h>
#include <string.h>

// The tile is ROWS × VECTORS registers; a row of B and an element of A take most of the rest.
#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, ROWS = 6, VECTORS = 4, BLOCK_BYTES = 512 << 10 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32, ROWS = 6, VECTORS = 2, BLOCK_BYTES = 256 << 10 };
#elif defined(__aarch64__)
enum { VECTOR_BYTES = 16, ROWS = 5, VECTORS = 4, BLOCK_BYTES = 512 << 10 };
#else
enum { VECTOR_BYTES = 16, ROWS = 4, VECTORS = 2, BLOCK_BYTES = 128 << 10 };
#endif

enum {
    LANES = VECTOR_BYTES / sizeof(REAL),
    COLUMNS = VECTORS * LANES,
    DEPTH = 256,
    WIDTH = BLOCK_BYTES / sizeof(REAL) / DEPTH,
    HEIGHT = 176 * ROWS,
    LINE = 64 / sizeof(REAL),
};

typedef REAL vector __attribute__((vector_size(VECTOR_BYTES)));
typedef REAL unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));

#define UNROLLED _Pragma("GCC unroll 8")

static REAL packed_a[HEIGHT * DEPTH] __attribute__((aligned(64)));
static vector packed_b[WIDTH * DEPTH / LANES] __attribute__((aligned(64)));

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// A panel is ROWS rows, DEPTH apart whatever n is. Rows past the matrix are zero.
static void pack_a(int64_t n, const REAL *A, int64_t rows, int64_t depth, REAL *panel) {
    for (int64_t i = 0; i < ROWS; i++) {
        if (i < rows) memcpy(panel + i * DEPTH, A + i * n, depth * sizeof(REAL));
        else memset(panel + i * DEPTH, 0, depth * sizeof(REAL));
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
#pragma GCC unroll 4
    for (int64_t k = 0; k < depth; k++)
        UNROLLED for (int i = 0; i < ROWS; i++)
            UNROLLED for (int v = 0; v < VECTORS; v++) tile[i][v] += a[i * DEPTH + k] * b[k * VECTORS + v];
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
                    REAL *a = packed_a + (i - top) * DEPTH;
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
