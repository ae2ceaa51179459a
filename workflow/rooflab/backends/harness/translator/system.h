/* What the translator needs of a C library, which it must not call. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    return number;
}
#define CALL6(number, a, b, c, d, e, f, ...) system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYS(...) CALL6(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline void *map(void *at, size_t size, int flags, int file) {
    long found = SYS(SYS_mmap, at, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE | (at ? MAP_FIXED : 0), file);
    return found < 0 ? 0 : (void *)found;
}

static inline void *allocate(void *at, size_t size, int flags) { return map(at, size, flags | MAP_PRIVATE | MAP_ANONYMOUS, -1); }

static inline int are_equal(const void *one, const void *other, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (((const char *)one)[i] != ((const char *)other)[i]) return 0;
    return 1;
}

static inline size_t length_of(const char *text) {
    size_t size = 0;
    while (text[size]) size++;
    return size;
}
