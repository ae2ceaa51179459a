// The CPU cannot know which way the branch will go, and guesses wrongly every second time.
#include <stdint.h>

void branch_misses(int64_t n, const int32_t *restrict x, int32_t *restrict kept) {
    int64_t count = 0;
    for (int64_t i = 0; i < n; i++)
        if (x[i] > 0) kept[count++] = x[i];
    while (count < n) kept[count++] = 0;
}
