#include "work.h"

#if defined(__x86_64__)
/* As in a BLAS, it moves the stack pointer and has no tables for unwinding. */
void assembly(void);
__asm__(".text; .type assembly, @function; assembly: push %rbx; sub $512, %rsp; mov $500000, %ebx;"
        "1: dec %ebx; jnz 1b; add $512, %rsp; pop %rbx; ret; .size assembly, . - assembly");
#else
APART static void assembly(void) { DIVIDE(); }
#endif

void work(double seconds) {
    FOR_SECONDS(seconds / 2) DIVIDE();
    FOR_SECONDS(seconds / 2) assembly();
}
