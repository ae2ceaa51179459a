/* The memory of a kernel's arguments: guarded, loaded, inspected and flushed. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "harness.h"

enum { LINE = 64, GUARD = 4096, HUGE_PAGE = 2 << 20 };

static size_t round_up(size_t value, size_t to) { return (value + to - 1) / to * to; }

static void fill(const struct rooflab_slot *slot, uint64_t element, char *from, char *to) {
    size_t bytes = to - from, done = slot->itemsize;
    if (bytes) memcpy(from, &element, done);
    for (; done < bytes; done *= 2)
        memcpy(from + done, from, done < bytes - done ? done : bytes - done);
}

static int is_filled(const struct rooflab_slot *slot, const char *from, const char *to) {
    return from == to || (!memcmp(from, &slot->padding, slot->itemsize) &&
                          !memcmp(from, from + slot->itemsize, to - from - slot->itemsize));
}

void rooflab_pad(const struct rooflab_slot *slot) {
    fill(slot, slot->padding, slot->before, slot->data);
    fill(slot, slot->padding, slot->data + slot->bytes, slot->after);
}

/* Poison lies on both sides of the data, and beyond it pages that fault. Large arrays ask for
 * huge pages, as NumPy's do. Arrays start at different places within a page, since equal ones
 * make loads wait for unrelated stores. */
void rooflab_allocate(struct rooflab_job *job, int index) {
    struct rooflab_slot *slot = &job->slots[index];
    size_t page = sysconf(_SC_PAGESIZE), align = slot->bytes >= HUGE_PAGE ? HUGE_PAGE : page;
    size_t lead = GUARD + (size_t)index * 13 * LINE % GUARD;
    size_t span = round_up(lead + slot->bytes + GUARD, page);
    char *area = mmap(0, span + 2 * ROOFLAB_FENCE + align, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED) rooflab_fail("cannot allocate the arrays");
    slot->before = (char *)round_up((size_t)area + ROOFLAB_FENCE, align);
    slot->data = slot->before + lead;
    slot->after = slot->before + span;
    if (mprotect(slot->before, span, PROT_READ | PROT_WRITE)) rooflab_fail("cannot allocate the arrays");
    if (align == HUGE_PAGE) madvise(slot->before, span, MADV_HUGEPAGE);
    job->kernel->rooflab_copy(slot->data, 0, slot->bytes);
    slot->padding = slot->poison;
    rooflab_pad(slot);
    job->data[index] = slot->data;
}

/* Uses read(), because a copy from the mapped file would count twice in the process's memory. */
void rooflab_load(struct rooflab_job *job, size_t start) {
    for (struct rooflab_slot *slot = job->slots; slot < job->slots + job->count; slot++) {
        if (slot->intent == ROOFLAB_OUT || slot->intent == ROOFLAB_SCRATCH) continue;
        for (size_t done = 0; done < slot->bytes;) {
            ssize_t got = pread(job->input, slot->data + done, slot->bytes - done, start + slot->offset + done);
            if (got <= 0) rooflab_fail("cannot read the inputs");
            done += got;
        }
    }
}

void rooflab_poison(const struct rooflab_slot *slot) { fill(slot, slot->poison, slot->data, slot->data + slot->bytes); }

void rooflab_poison_all(const struct rooflab_job *job, unsigned intent) {
    ROOFLAB_EACH_SLOT(slot) if (slot->intent == intent) rooflab_poison(slot);
}

uint64_t rooflab_damage(const struct rooflab_job *job, int index, size_t start) {
    const struct rooflab_slot *slot = &job->slots[index];
    uint64_t damage = slot->strayed;
    if (!is_filled(slot, slot->before, slot->data)) damage |= ROOFLAB_WROTE_BEFORE;
    if (!is_filled(slot, slot->data + slot->bytes, slot->after)) damage |= ROOFLAB_WROTE_AFTER;
    if (slot->intent == ROOFLAB_IN && memcmp(slot->data, job->mapped_input + start + slot->offset, slot->bytes))
        damage |= ROOFLAB_CHANGED_INPUT;
    return damage;
}

#define COUNT_ABNORMAL(bits)                                        \
    for (size_t i = 0; i < slot->bytes / sizeof(bits); i++) {       \
        bits exponent = ((const bits *)slot->data)[i] & (bits)mask; \
        count += exponent == 0 || exponent == (bits)mask;           \
    }

/* Zero counts too: a value that has reached it has passed through the subnormal range. */
size_t rooflab_count_abnormal(const struct rooflab_slot *slot) {
    size_t count = 0;
    uint64_t mask = slot->exponent;
    if (mask && slot->itemsize == 8) COUNT_ABNORMAL(uint64_t)
    if (mask && slot->itemsize == 4) COUNT_ABNORMAL(uint32_t)
    if (mask && slot->itemsize == 2) COUNT_ABNORMAL(uint16_t)
    return count;
}

/* Evicts the array from every cache of every core. */
void rooflab_flush(const struct rooflab_slot *slot) {
#if defined(__x86_64__)
    static int has_clflushopt = -1;
    unsigned a, b, c, d;
    if (has_clflushopt < 0) has_clflushopt = __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_CLFLUSHOPT;
    for (char *line = slot->data; line < slot->data + slot->bytes; line += LINE) {
        if (has_clflushopt) __asm__ volatile("clflushopt %0" : "+m"(*line));
        else __asm__ volatile("clflush %0" : "+m"(*line));
    }
    __asm__ volatile("mfence" ::: "memory");
#elif defined(__aarch64__)
    for (char *line = slot->data; line < slot->data + slot->bytes; line += LINE)
        __asm__ volatile("dc civac, %0" ::"r"(line) : "memory");
    __asm__ volatile("dsb sy" ::: "memory");
#else
#error "rooflab runs on x86-64 and 64-bit Arm"
#endif
}
