/* Reads the command line, and starts what it asks for. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "copy.h"
#include "harness.h"

enum { FIRST_SLOT = 5 };

const struct rooflab_device *rooflab_device;

void rooflab_fail(const char *what) {
    fprintf(stderr, "rooflab's harness %s: %s.\n", what, strerror(errno));
    _exit(1);
}

void rooflab_write(struct rooflab_job *job, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(job->output, (const char *)data + done, bytes - done);
        if (written <= 0) rooflab_fail("cannot write the results");
        done += written;
    }
}

/* A child that the kernel forked may return here too, and must not write results. */
void rooflab_leave_if_forked(const struct rooflab_job *job) {
    if (getpid() != job->pid) _exit(0);
}

static struct rooflab_slot parse_slot(const char *text) {
    struct rooflab_slot slot = {.has_structure = *text == 'S'};
    int intent;
    if (sscanf(text + slot.has_structure, "%d:%zu:%zu:%zu:%" SCNx64 ":%" SCNx64, &intent, &slot.itemsize, &slot.offset,
               &slot.bytes, &slot.poison, &slot.exponent) != 6)
        rooflab_fail("cannot read the description of an argument");
    slot.intent = intent;
    return slot;
}

int rooflab_main(const struct rooflab_kernel *given, int argc, char **argv) {
    struct rooflab_kernel kernel = *given;
    struct rooflab_job job = {.kernel = &kernel, .count = argc - FIRST_SLOT, .pid = getpid()};
    if (job.count < 0) {
        fputs("usage: PROGRAM check|warm|cold INPUT OUTPUT OFFSETS SLOT...\n", stderr);
        return 2;
    }
    /* In a check, the kernel's parallel regions are to be the only ones (see disturb.c). */
    if (!kernel.rooflab_copy || !strcmp(argv[1], "check")) kernel.rooflab_copy = rooflab_copy;
    if (getenv("ROOFLAB_FLUSH_SUBNORMALS")) rooflab_flush_subnormals(); /* later threads inherit it */
    job.input = open(argv[2], O_RDONLY | O_CLOEXEC);
    job.output = open(argv[3], O_WRONLY | O_CLOEXEC);
    if (job.input < 0 || job.output < 0) rooflab_fail("cannot open the scratch files");
    job.mapped_input = mmap(0, lseek(job.input, 0, SEEK_END) + 1, PROT_READ, MAP_SHARED, job.input, 0);
    job.slots = calloc(job.count + 1, sizeof *job.slots);
    job.data = calloc(job.count + 1, sizeof *job.data);
    if (job.mapped_input == MAP_FAILED || !job.slots || !job.data) rooflab_fail("cannot map the inputs");
    kernel.rooflab_copy(&job, 0, 0); /* starts OpenMP's threads, which may move this one */
    rooflab_go_to_first_cpu();
    for (int i = 0; i < job.count; i++) {
        job.slots[i] = parse_slot(argv[FIRST_SLOT + i]);
        rooflab_allocate(&job, i);
    }
    if (rooflab_device) rooflab_device->attach(&job);
    if (!strcmp(argv[1], "check")) {
        rooflab_check(&job, argv[4]);
    } else {
        rooflab_read_schedule(&job, argv[4]);
        /* If a pilot's declared inputs then get their answer, the setup does not depend on the arrays
         * that are renewed, and need not be run again for each new set. */
        int has_decoy = job.schedule.method >= ROOFLAB_FIRST && job.schedule.warm_up;
        rooflab_set_up(&job, has_decoy ? ROOFLAB_DECOY : job.schedule.method == ROOFLAB_PILOT);
        if (!strncmp(argv[1], "symptoms", 8)) rooflab_find_symptoms(&job, argv[1]);
        else if (strchr(argv[1], '-')) rooflab_observe(&job, argv[1]);
        else (rooflab_device ? rooflab_device->time : rooflab_time)(&job, !strcmp(argv[1], "cold"));
    }
    if (kernel.rooflab_teardown) kernel.rooflab_teardown(job.data);
    rooflab_last(); /* so that --gc-sections keeps it */
    return 0;
}
