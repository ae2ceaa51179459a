// Every value is stored, and the count decides whether the next one overwrites it.
#include <stdint.h>

void branch_misses(int64_t n, const int32_t *restrict x, int32_t *restrict kept) {
    int64_t count = 0;
    for (int64_t i = 0; i < n; i++) {
        kept[count] = x[i];
        count += x[i] > 0;
    }
    while (count < n) kept[count++] = 0;
}
