/* The harness checks or times one kernel in one process, whatever the kernel's language.
 *
 *   PROGRAM MODE INPUT OUTPUT OFFSETS SLOT...
 *
 * MODE is check, warm or cold, or one of observe.c's with -warm or -cold after it. INPUT holds
 * data sets of equal layout, and OFFSETS lists, with commas, where each call's starts. A SLOT is
 * intent:itemsize:offset:bytes:poison:exponent:type:shape:region. The last three are for Python and adapter.c.
 * A shape that ends in F is in column-major order. A SLOT that starts with S has a structure.
 * In every mode but check, a schedule stands in place of OFFSETS: method:calls:warm_up:checksum:turns:turn_warm_up,
 * then ,slot:offset:bytes:shift for each array that has further values in INPUT, and
 * ,slot:offset for each argument that has a decoy there (see workload.c).
 * In a check, an offset may end with a mark (see check.c).
 * backends/protocol.py writes these and reads OUTPUT. */
#ifndef ROOFLAB_HARNESS_H
#define ROOFLAB_HARNESS_H

#include <stddef.h>
#include <stdint.h>

#include "kernel.h"

struct rooflab_slot {
    enum { ROOFLAB_SCALAR, ROOFLAB_IN, ROOFLAB_OUT, ROOFLAB_INOUT, ROOFLAB_SCRATCH } intent;
    size_t offset, bytes, itemsize;
    uint64_t poison;   /* an element that no right kernel writes or uses */
    uint64_t exponent; /* the mask of a floating type's exponent, else 0 */
    char *before, *data, *after;
    uint64_t padding; /* the element that fills the space around the data */
    char *usual;      /* where the data lies when guard.c has not moved it */
    uint64_t strayed; /* what guard.c saw of reads outside the data */
    int traps_left;
    int has_structure; /* such as symmetry, which a call in place destroys */
};

struct rooflab_schedule {
    int method;
    long calls, warm_up; /* in a stretch, and before the first */
    int64_t checksum;    /* of outputs that are known to be right; if negative, none are examined */
    int turns;           /* the batches of a repetition that takes turns with others, else 0 */
    int turn_warm_up;    /* the fewest untimed calls at the start of each turn */
    long new_sets;       /* 0 if there is no limit to them */
};

/* The last two time one call: the first on the declared inputs, after a warm-up on the decoy. */
enum { ROOFLAB_REPEATED, ROOFLAB_NEW, ROOFLAB_PILOT, ROOFLAB_FIRST, ROOFLAB_FIRST_PILOT };
enum { ROOFLAB_DECOY = -1 }; /* the number of that set */
enum { ROOFLAB_MOST_BATCHES = 128 };

/* The start of OUTPUT after a pilot or a repetition. `outputs` sets of outputs follow it. */
struct rooflab_results {
    double is_complete, outputs, checksum; /* the checksum is negative unless all outputs had it */
    double seconds, calls, stretch_seconds, tick, cpus_busy, measuring_seconds, to_device, to_host;
    double warm_up, ratio_low, ratio, ratio_high; /* quartiles of the time on new over repeated inputs */
    /* These are set by a pilot. The fields after the two times may explain a slow first call by
     * something other than a cached result. */
    double first_seconds, later_seconds, slack_seconds, fault_seconds, loaded_code;
    double is_other_answer; /* whether the decoy got another answer than the declared inputs */
    double gauge_seconds;   /* of a fixed loop, which tells how fast the machine was */
    double turns[ROOFLAB_MOST_BATCHES]; /* the time of a call in each turn; 0 for warm-up and after the last */
};

struct rooflab_job {
    struct rooflab_schedule schedule;
    long set, calls_made; /* set 0 is the declared inputs */
    const struct rooflab_kernel *kernel;
    struct rooflab_slot *slots;
    void **data;
    int count, input, output, pid, is_set_up;
    const char *mapped_input;
};

/* Set, before rooflab_main, by a kernel that runs on a device and is timed there. */
extern const struct rooflab_device {
    void (*attach)(struct rooflab_job *job); /* once the arrays exist */
    void (*time)(struct rooflab_job *job, int cold);
    /* What rooflab_measure needs. Only `upload` and `download` move an array from and to the host. */
    double (*stretch)(long calls), (*tick)(void);
    void (*upload)(int slot), (*download)(int slot), (*restore)(void);
    double batch_seconds, warm_up_seconds;
} *rooflab_device;

#define ROOFLAB_EACH_SLOT(slot) for (struct rooflab_slot *slot = job->slots; slot < job->slots + job->count; slot++)

/* Set by an adapter when the kernel may hold on to an array's address, so that none may be moved. */
extern int rooflab_arrays_stay;

enum { ROOFLAB_WROTE_BEFORE = 1, ROOFLAB_WROTE_AFTER = 2, ROOFLAB_CHANGED_INPUT = 4 };
/* With ROOFLAB_TOUCHED_PADDING, the seven higher bytes of the flags are those of the instruction. */
enum { ROOFLAB_READ_BEFORE = 8, ROOFLAB_READ_AFTER = 16, ROOFLAB_TOUCHED_PADDING = 32 };
enum { ROOFLAB_FENCE = 2 << 20 }; /* bytes that fault, before `before` and from `after` on */
enum rooflab_position { ROOFLAB_USUAL, ROOFLAB_AT_START, ROOFLAB_AT_END };

static inline void rooflab_before_calls(const struct rooflab_job *job) {
    if (job->kernel->rooflab_before) job->kernel->rooflab_before(job->data);
}

static inline void rooflab_after_calls(const struct rooflab_job *job) {
    if (job->kernel->rooflab_after) job->kernel->rooflab_after(job->data);
}

void rooflab_check(struct rooflab_job *job, char *offsets);
void rooflab_time(struct rooflab_job *job, int cold);
struct rooflab_results rooflab_measure(struct rooflab_job *job, int cold);
int rooflab_needs_restoring(struct rooflab_job *job);
void rooflab_go_to_first_cpu(void);

void rooflab_read_schedule(struct rooflab_job *job, char *text);
void rooflab_load_set(struct rooflab_job *job, long number, int keeps_in_place);
void rooflab_load_declared(struct rooflab_job *job);
void rooflab_set_up(struct rooflab_job *job, long number);
void rooflab_restore(struct rooflab_job *job);
void rooflab_warm_all(struct rooflab_job *job);
void rooflab_flush_all(struct rooflab_job *job);
void rooflab_spoil_outputs(struct rooflab_job *job);
size_t rooflab_bytes_of(const struct rooflab_job *job, unsigned intent);
int64_t rooflab_checksum(const struct rooflab_job *job, unsigned intent);
int64_t rooflab_fetched_checksum(struct rooflab_job *job);
void rooflab_examine(struct rooflab_job *job, struct rooflab_results *results);
void rooflab_write_results(struct rooflab_job *job, struct rooflab_results results);

void rooflab_observe(struct rooflab_job *job, const char *mode);
void rooflab_find_symptoms(struct rooflab_job *job, const char *mode);
void rooflab_flush_subnormals(void);
void rooflab_last(void);
void rooflab_fail(const char *what);
void rooflab_write(struct rooflab_job *job, const void *data, size_t bytes);
void rooflab_leave_if_forked(const struct rooflab_job *job);

void rooflab_allocate(struct rooflab_job *job, int index);
void rooflab_pad(const struct rooflab_slot *slot);
void rooflab_place(struct rooflab_job *job, enum rooflab_position place);
void rooflab_call_guarded(void);
void rooflab_load(struct rooflab_job *job, size_t start);
void rooflab_poison(const struct rooflab_slot *slot);
void rooflab_poison_all(const struct rooflab_job *job, unsigned intent);
uint64_t rooflab_damage(const struct rooflab_job *job, int index, size_t start);
size_t rooflab_count_abnormal(const struct rooflab_slot *slot);
void rooflab_flush(const struct rooflab_slot *slot);

#endif
