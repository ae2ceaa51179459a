// Adds neighbouring bits, then pairs, then nibbles, then bytes: 14 instructions in all.
#include <stdint.h>

void instruction_bound(int64_t n, const uint32_t *restrict x, uint32_t *restrict y) {
    for (int64_t i = 0; i < n; i++) {
        uint32_t v = x[i] - (x[i] >> 1 & 0x55555555);
        v = (v & 0x33333333) + (v >> 2 & 0x33333333);
        v = (v + (v >> 4)) & 0x0F0F0F0F;
        v += v >> 8;
        y[i] = (v + (v >> 16)) & 63;
    }
}
