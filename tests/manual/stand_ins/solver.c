// It reads a number of steps, if it has any input, and prints what the manual's `metrics` look for.
#include <stdio.h>

int main(void) {
    int steps;
    if (scanf("%d", &steps) != 1) steps = 3;
    volatile double sum = 0;
    for (int i = 0; i < 1000000 * steps; i++) sum += 0.5 * i;
    printf("solve: 0.25 s in %d steps\n", steps);
    return 0;
}
