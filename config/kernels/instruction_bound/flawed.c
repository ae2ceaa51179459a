// It is vectorized, and nothing waits. But it takes three instructions for each of the 32 bits.
#include <stdint.h>

void instruction_bound(int64_t n, const uint32_t *restrict x, uint32_t *restrict y) {
    for (int64_t i = 0; i < n; i++) {
        uint32_t count = 0;
#pragma GCC unroll 32
        for (int bit = 0; bit < 32; bit++) count += x[i] >> bit & 1;
        y[i] = count;
    }
}
