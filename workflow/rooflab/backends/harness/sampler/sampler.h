/* What the parts of the sampler share. main.c describes the whole. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

/* Registers are numbered as DWARF numbers them. */
#if defined(__x86_64__)
enum { FP = 6, SP = 7, PC = 16, REGISTERS };
#else
enum { FP = 29, LR = 30, SP = 31, PC = 32, REGISTERS };
#endif
enum { MOST_FRAMES = 256, COPIED_STACK = 16 << 10, MANY_LARGE_STACKS = 30 };

struct registers {
    uint64_t value[REGISTERS], known; /* `known` has a bit for each */
    uint64_t thread_pointer;          /* or 0, if it is not known */
};

/* An executable, a library, code in no file, or a Python function. */
struct module {
    struct module *next;
    uint32_t number;
    int is_read;
    const uint8_t *image;
    size_t size;
    struct unwind_entry { uint64_t start, end; const uint8_t *record; } *entries;
    size_t entry_count;
    uint64_t frames_shift; /* from a pointer into .eh_frame to its address in the file */
    uint64_t python_runtime, python_code_type, python_loop, python_loop_end;
    int python_minor;
    char name[];
};

struct mapping { uint64_t start, end, offset; struct module *module; };

struct process {
    struct process *next;
    int pid, thread_count, rank, is_described;
    struct module *program;
    ino_t program_inode;
    struct mapping *mappings; /* the newest is last */
    size_t mapping_count;
    int64_t mappings_read;
    struct module *python;
    uint64_t python_shift;
    int is_stopped_to_sample, large_stacks; /* the second rises while over a quarter are too large to copy */
    int64_t judged, user_ticks, system_ticks;
};

struct thread {
    struct thread *next;
    struct process *process;
    int tid, number, is_running, is_asked_to_stop;
    /* In nanoseconds: when it was last seen, and how much of its time is in samples already. */
    int64_t seen, ran, ran_in_samples, awake_in_samples, sleep_owed, accounted;
    int64_t last_turn; /* when it was last chosen to be stopped */
    int call_file, times_file; /* in /proc, kept open since opening costs more than reading */
    uint64_t thread_pointer;
    uint32_t sleeping_stack;
    struct unfinished_write *write;
};

/* The copy of a stack that perf made or, without one, the memory of a thread that stands still. */
struct memory {
    int tid, was_too_short;
    const uint8_t *copy;
    uint64_t start, size;
};

struct frame { struct module *module; uint64_t address; };
struct stack { struct frame frames[MOST_FRAMES]; int depth, is_whole; uint64_t bytes; }; /* innermost first */

enum activity { IN_USER_CODE, IN_SYSTEM, ASLEEP };

extern int64_t period;
extern int has_perf, may_stop_threads;
extern struct thread *threads;
extern struct module *modules;
extern int64_t fixed_cost; /* our CPU time that less polling would not save */
int64_t now(void), cpu_time(void);
void *allocate(void *old, size_t size);

/* processes.c */
struct process *find_process(int pid);
struct thread *thread_of(int pid, int tid);
void forget_thread(struct thread **link);
void discover_threads(void);
char *read_proc(int pid, int tid, const char *name, int *kept);
void add_mapping(struct process *, uint64_t start, uint64_t end, uint64_t offset, const char *name);
void read_mappings(struct process *);
void describe(struct process *);
int locate(struct process *, uint64_t address, struct frame *);
struct memory live_memory(int tid);
int read_memory(struct memory *, uint64_t address, void *to, size_t size);

/* modules.c */
struct module *module_named(const char *name);
void read_module(struct module *);
uint64_t address_at_offset(const struct module *, uint64_t offset);
const uint8_t *bytes_at(const struct module *, uint64_t address, size_t size);

/* unwind.c */
void index_frames(struct module *, const uint8_t *section, size_t size);
void unwind(struct process *, struct registers, struct memory *, struct stack *);

/* python.c */
void add_python_frames(struct process *, uint64_t thread_pointer, struct memory *, struct stack *);

/* samples.c */
uint32_t capture_stack(struct thread *, const struct registers *, struct memory *);
void add_samples(struct thread *, uint32_t stack, enum activity, int64_t count);
void write_samples(FILE *);

/* perf.c */
struct pollfd;
extern int perf_sees_system;
int open_rings(int pid, struct pollfd **waiting); /* returns how many, and leaves room for one more */
void drain_rings(void);
void open_counters(int pid, char **events, int count);
void write_counters(FILE *);

/* choice.c */
extern int queue_length; /* of the threads that wait for a turn to be stopped */
struct thread *choose_thread(void);
void await_next_thread(void);

/* polling.c */
extern int64_t stop_count;
void poll_threads(void);
void on_stop(int tid, int status);
