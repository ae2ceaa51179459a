/* What the timed calls are given, and the check of what they give. */
#define _GNU_SOURCE
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

enum { PAGE = 4096, SMALL_BYTES = 8 << 20, MOST_KEPT_BYTES = 16 << 20 };
enum { MOST_REGIONS = 4096, WORKSPACE_BYTES = 64 << 20, WORKSPACE_FACTOR = 8 };
enum { POPULATE_WRITE = 23 }; /* MADV_POPULATE_WRITE, which older headers lack */

/* An array's declared values and the `bytes` further ones at `offset` form a ring. Each new input
 * is the next window on it. On every lap the windows move on by `shift`, so that none comes twice.
 *
 * The decoy is a set that only warms a kernel up. An argument has its values at `decoy`, or else
 * those of its first new window. */
static struct ring { size_t offset, bytes, shift, decoy; } *rings;

void rooflab_read_schedule(struct rooflab_job *job, char *text) {
    struct rooflab_schedule *schedule = &job->schedule;
    *schedule = (struct rooflab_schedule){.calls = 1, .warm_up = 1, .checksum = -1};
    if (!(rings = calloc(job->count + 1, sizeof *rings))) rooflab_fail("cannot read the schedule");
    sscanf(strsep(&text, ","), "%d:%ld:%ld:%" SCNd64 ":%d:%d", &schedule->method, &schedule->calls, &schedule->warm_up,
           &schedule->checksum, &schedule->turns, &schedule->turn_warm_up);
    for (char *word; (word = strsep(&text, ","));) {
        struct ring ring = {0};
        int index, count = sscanf(word, "%d:%zu:%zu:%zu", &index, &ring.offset, &ring.bytes, &ring.shift);
        if (count != 2 && count != 4) rooflab_fail("cannot read the schedule");
        rings[index] = count == 4 ? ring : (struct ring){.decoy = ring.offset};
        if (count == 4 && !ring.shift) schedule->new_sets = ring.bytes / job->slots[index].bytes;
        /* A page fault just before a call would disturb it. */
        for (size_t at = 0; at < ring.bytes; at += PAGE) (void)*(const volatile char *)(job->mapped_input + ring.offset + at);
    }
}

static void load_window(struct rooflab_job *job, struct rooflab_slot *slot, long number) {
    const struct ring *ring = &rings[slot - job->slots];
    if (number == ROOFLAB_DECOY && ring->decoy) {
        job->kernel->rooflab_copy(slot->data, job->mapped_input + ring->decoy, slot->bytes);
        return;
    }
    size_t length = slot->bytes + ring->bytes, passed = ring->bytes ? labs(number) * slot->bytes : 0;
    for (size_t done = 0; done < slot->bytes;) {
        size_t at = (passed + passed / length * ring->shift + done) % length;
        size_t from = at < slot->bytes ? slot->offset + at : ring->offset + at - slot->bytes;
        size_t bytes = (at < slot->bytes ? slot->bytes : length) - at;
        if (bytes > slot->bytes - done) bytes = slot->bytes - done;
        job->kernel->rooflab_copy(slot->data + done, job->mapped_input + from, bytes);
        done += bytes;
    }
}

void rooflab_load_set(struct rooflab_job *job, long number, int keeps_in_place) {
    job->set = number;
    ROOFLAB_EACH_SLOT(slot) {
        const struct ring *ring = &rings[slot - job->slots];
        int varies = ring->bytes || (ring->decoy && number == ROOFLAB_DECOY);
        if (slot->intent == ROOFLAB_INOUT ? keeps_in_place : !varies) continue;
        load_window(job, slot, number);
        if (rooflab_device && slot->intent != ROOFLAB_SCALAR) rooflab_device->upload(slot - job->slots);
    }
}

void rooflab_load_declared(struct rooflab_job *job) {
    rooflab_load(job, job->set = 0);
    rooflab_poison_all(job, ROOFLAB_OUT);
}

struct regions { int count; struct { size_t start, end; } each[MOST_REGIONS]; };

/* The process's writable memory that belongs to no file, in the order of its addresses. */
static void list_regions(struct regions *regions) {
    FILE *maps = fopen("/proc/self/maps", "r");
    regions->count = 0;
    for (char line[512]; maps && regions->count < MOST_REGIONS && fgets(line, sizeof line, maps);) {
        size_t *start = &regions->each[regions->count].start, *end = &regions->each[regions->count].end, file;
        regions->count += sscanf(line, "%zx-%zx rw-p %*x %*s %zu", start, end, &file) == 3 && !file;
    }
    if (maps) fclose(maps);
}

/* A workspace that the setup has allocated gets its pages now, since in no other way of timing does
 * a call pay for them. A region far larger than the arrays is only reserved, and is left alone. */
static void touch_new_regions(const struct rooflab_job *job, const struct regions *old) {
    static struct regions all;
    size_t left = WORKSPACE_BYTES;
    ROOFLAB_EACH_SLOT(slot) left += WORKSPACE_FACTOR * slot->bytes;
    list_regions(&all);
    for (int i = 0, known = 0; i < all.count; i++)
        for (size_t at = all.each[i].start, end; at < all.each[i].end; at = end) {
            while (known < old->count && old->each[known].end <= at) known++;
            int is_new = known == old->count || at < old->each[known].start;
            end = known == old->count ? SIZE_MAX : is_new ? old->each[known].start : old->each[known].end;
            if (end > all.each[i].end) end = all.each[i].end;
            if (is_new && end - at <= left && !madvise((void *)at, end - at, POPULATE_WRITE)) left -= end - at;
        }
}

/* Gives the kernel a new state, made from the set of this number, and leaves the declared inputs in
 * the arrays. They are loaded after the setup too, since planning an FFT overwrites its input. */
void rooflab_set_up(struct rooflab_job *job, long number) {
    const struct rooflab_kernel *kernel = job->kernel;
    if (job->is_set_up && kernel->rooflab_setup && kernel->rooflab_teardown) kernel->rooflab_teardown(job->data);
    rooflab_load_declared(job);
    if (kernel->rooflab_setup) {
        if (number) rooflab_load_set(job, number, 0);
        static struct regions old;
        int precedes_timed_call = job->schedule.method >= ROOFLAB_FIRST && !number;
        if (precedes_timed_call) list_regions(&old);
        kernel->rooflab_setup(job->data);
        if (precedes_timed_call) touch_new_regions(job, &old);
        rooflab_load_declared(job);
    }
    ROOFLAB_EACH_SLOT(slot) {
        if (rooflab_device && job->is_set_up && slot->intent != ROOFLAB_SCALAR) rooflab_device->upload(slot - job->slots);
    }
    job->is_set_up = 1;
}

void rooflab_restore(struct rooflab_job *job) {
    if (rooflab_device && !job->set) {
        rooflab_device->restore();
        return;
    }
    ROOFLAB_EACH_SLOT(slot) {
        if (slot->intent != ROOFLAB_INOUT) continue;
        load_window(job, slot, job->set);
        if (rooflab_device) rooflab_device->upload(slot - job->slots);
    }
}

size_t rooflab_bytes_of(const struct rooflab_job *job, unsigned intent) {
    size_t bytes = 0;
    ROOFLAB_EACH_SLOT(slot) bytes += slot->intent == intent ? slot->bytes : 0;
    return bytes;
}

/* Loading leaves its source in the caches too. The first pass over the arrays may evict a part of
 * them in place of that, and the second brings it back. Large arrays have nearly the same source
 * in every set, so one pass is enough to make them equal. */
void rooflab_warm_all(struct rooflab_job *job) {
    size_t bytes = 0;
    ROOFLAB_EACH_SLOT(slot) bytes += slot->bytes;
    for (int passes = rooflab_device ? 0 : bytes <= SMALL_BYTES ? 2 : 1; passes--;)
        ROOFLAB_EACH_SLOT(slot) {
            if (slot->intent != ROOFLAB_SCALAR) job->kernel->rooflab_copy(slot->data, slot->data, slot->bytes);
        }
}

void rooflab_flush_all(struct rooflab_job *job) {
    ROOFLAB_EACH_SLOT(slot) {
        if (slot->intent != ROOFLAB_SCALAR) rooflab_flush(slot);
    }
}

#define SPOIL(bits)                                                                          \
    for (bits *at = (bits *)slot->data; at < (bits *)(slot->data + slot->bytes); at++)       \
        *at ^= *at == (bits)poison ? 0 : (bits)flipped;

/* Doubles or halves each float, and changes each integer by one. The results look like answers,
 * which poison does not. Elements that were never written keep their poison. */
void rooflab_spoil_outputs(struct rooflab_job *job) {
    ROOFLAB_EACH_SLOT(slot) {
        if (slot->intent != ROOFLAB_OUT) continue;
        uint64_t poison = slot->poison, flipped = slot->exponent ? slot->exponent & -slot->exponent : 1;
        if (rooflab_device) rooflab_device->download(slot - job->slots);
        if (slot->itemsize >= 8) SPOIL(uint64_t)
        if (slot->itemsize == 4) SPOIL(uint32_t)
        if (slot->itemsize == 2) SPOIL(uint16_t)
        if (slot->itemsize == 1) SPOIL(uint8_t)
        if (rooflab_device) rooflab_device->upload(slot - job->slots);
    }
}

static int is_output(const struct rooflab_slot *slot) {
    return slot->intent == ROOFLAB_OUT || slot->intent == ROOFLAB_INOUT;
}

static uint64_t mixed(uint64_t word, uint64_t position) {
    word += position * 0x9E3779B97F4A7C15;
    word = (word ^ word >> 32) * 0xD6E8FEB86659FD93;
    return word ^ word >> 32;
}

/* Of the in-place arrays and those of `intent`. It is the same as `checksum_of` in
 * backends/workload.py, and has 52 bits, so that a double holds it. */
int64_t rooflab_checksum(const struct rooflab_job *job, unsigned intent) {
    uint64_t sum = 0, position = 0;
    ROOFLAB_EACH_SLOT(slot) {
        if (slot->intent != intent && slot->intent != ROOFLAB_INOUT) continue;
        uint64_t word;
        size_t at = 0;
        for (; at + sizeof word <= slot->bytes; at += sizeof word) {
            memcpy(&word, slot->data + at, sizeof word);
            sum += mixed(word, ++position);
        }
        word = 0;
        memcpy(&word, slot->data + at, slot->bytes - at);
        if (at < slot->bytes) sum += mixed(word, ++position);
    }
    return sum >> 12;
}

int64_t rooflab_fetched_checksum(struct rooflab_job *job) {
    if (job->kernel->rooflab_fetch) job->kernel->rooflab_fetch(job->data);
    ROOFLAB_EACH_SLOT(slot) {
        if (rooflab_device && is_output(slot)) rooflab_device->download(slot - job->slots);
    }
    return rooflab_checksum(job, ROOFLAB_OUT);
}

/* Outputs that are not known to be right are written out, after the number of calls so far, for
 * the checker to judge. Of large outputs only the last are kept. */
void rooflab_examine(struct rooflab_job *job, struct rooflab_results *results) {
    static int64_t last = -1;
    int64_t checksum = rooflab_fetched_checksum(job);
    results->checksum = last < 0 || results->checksum == checksum ? checksum : -1;
    if (checksum != job->schedule.checksum && checksum != last) {
        if (lseek(job->output, 0, SEEK_CUR) > MOST_KEPT_BYTES || !results->outputs) {
            lseek(job->output, sizeof *results, SEEK_SET);
            results->outputs = 0;
        }
        rooflab_write(job, &(uint64_t){job->calls_made}, sizeof(uint64_t));
        ROOFLAB_EACH_SLOT(slot) {
            if (!is_output(slot)) continue;
            rooflab_write(job, slot->data, slot->bytes);
            rooflab_write(job, &(uint64_t){0}, -slot->bytes % 8);
        }
        results->outputs++;
    }
    last = checksum;
}

void rooflab_write_results(struct rooflab_job *job, struct rooflab_results results) {
    results.is_complete = 1;
    lseek(job->output, 0, SEEK_SET);
    rooflab_write(job, &results, sizeof results);
}
