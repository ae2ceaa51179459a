#include <stdint.h>

void cache_conflicts(int64_t passes, const int64_t *x, int64_t *y) {
    static int64_t buffer[128][ROW];
    for (int i = 0; i < 128; i++)
        for (int j = 0; j < 16; j++) buffer[i][j] = x[16 * i + j];
    for (int64_t key = 0; key < passes; key++)
        for (int j = 0; j < 16; j++) {
            int64_t sum = 0;
            for (int i = 0; i < 128; i++) sum += buffer[i][j] ^ key;
            y[16 * key + j] = sum;
        }
}
