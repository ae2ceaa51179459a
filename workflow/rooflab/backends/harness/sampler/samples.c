/* The samples so far: a tree of frames, and a count for each frame, thread and activity. */
#include "sampler.h"

/* Past these limits, a new stack loses its callers, and new threads share one number. */
enum { MOST_TREE_FRAMES = 1 << 17, MOST_THREADS = 4096 };
enum { NO_CALLER, UNKNOWN_CALLER, FIRST_FRAME };
enum { FRESH_MAPPINGS = 20000000, STALE_MAPPINGS = 500000000 };

/* A hash table. An entry whose value is 0 is free. */
struct table { struct entry { uint32_t first, second; uint64_t third, value; } *entries; size_t room, count; };

static struct table frames, counts;
static struct { int pid, tid, rank; const struct module *program; } numbered[MOST_THREADS];
static int thread_count;
static double running_samples, squared_samples;

static struct entry *find(const struct table *table, struct entry key) {
    uint64_t hash = (((uint64_t)key.first << 32 | key.second) * 0x9e3779b97f4a7c15 + key.third) * 0x9e3779b97f4a7c15;
    for (hash >>= 32;; hash++) {
        struct entry *each = &table->entries[hash & (table->room - 1)];
        if (!each->value) *each = key;
        if (each->first == key.first && each->second == key.second && each->third == key.third) return each;
    }
}

static uint64_t *value_of(struct table *table, uint32_t first, uint32_t second, uint64_t third) {
    if (2 * table->count >= table->room) {
        struct table old = *table;
        table->room = old.room ? 2 * old.room : 1024;
        table->entries = allocate(0, table->room * sizeof *table->entries);
        for (size_t index = 0; index < old.room; index++)
            if (old.entries[index].value) find(table, old.entries[index]);
        free(old.entries);
    }
    return &find(table, (struct entry){first, second, third, 0})->value;
}

static uint32_t frame_number(uint32_t caller, struct frame frame, int may_add) {
    uint64_t *number = value_of(&frames, caller, frame.module->number, frame.address);
    if (!*number && may_add) *number = FIRST_FRAME + frames.count++;
    return *number;
}

uint32_t capture_stack(struct thread *thread, const struct registers *registers, struct memory *memory) {
    static struct stack stack;
    struct process *process = thread->process;
    /* perf reports each new mapping. Without it, a library may have been loaded or replaced. */
    if (!has_perf && now() - process->mappings_read > STALE_MAPPINGS) read_mappings(process);
    unwind(process, *registers, memory, &stack);
    if (!stack.depth || (!stack.is_whole && !has_perf && now() - process->mappings_read > FRESH_MAPPINGS)) {
        read_mappings(process);
        unwind(process, *registers, memory, &stack);
    }
    if (registers->known >> FP & 1) { /* It is running. */
        int is_large = stack.bytes > COPIED_STACK || (!stack.is_whole && memory->was_too_short);
        process->large_stacks += is_large ? 3 * (process->large_stacks < 8 * MANY_LARGE_STACKS) : -(process->large_stacks > 0);
    }
    if (!stack.depth) stack.frames[stack.depth++] = (struct frame){module_named(""), 0};
    if (registers->thread_pointer) thread->thread_pointer = registers->thread_pointer;
    if (!memory->copy) add_python_frames(process, thread->thread_pointer, memory, &stack);

    uint32_t number = stack.is_whole ? NO_CALLER : UNKNOWN_CALLER;
    for (int index = stack.depth; index--;)
        if (!(number = frame_number(number, stack.frames[index], frames.count < MOST_TREE_FRAMES)))
            return frame_number(UNKNOWN_CALLER, stack.frames[0], 1);
    return number;
}

void add_samples(struct thread *thread, uint32_t stack, enum activity activity, int64_t count) {
    struct process *process = thread->process;
    if (count <= 0) return;
    if (!process->is_described) describe(process);
    if (thread->number < 0) thread->number = thread_count < MOST_THREADS ? thread_count++ : MOST_THREADS - 1;
    numbered[thread->number] = (__typeof__(*numbered)){process->pid, thread->tid, process->rank, process->program};
    uint64_t *total = value_of(&counts, stack, thread->number, activity);
    counts.count += !*total;
    *total += count;
    if (activity != ASLEEP) running_samples += count, squared_samples += (double)count * count;
}

void write_samples(FILE *output) {
    for (const struct module *each = modules; each; each = each->next) fprintf(output, "module %u %s%c", each->number, each->name, 0);
    for (const struct entry *each = frames.entries; each < frames.entries + frames.room; each++)
        if (each->value) fprintf(output, "frame %lu %u %u %lu%c", each->value, each->first, each->second, each->third, 0);
    for (int number = 0; number < thread_count; number++)
        fprintf(output, "thread %d %d %d %d %s%c", number, numbered[number].pid, numbered[number].tid, numbered[number].rank,
                numbered[number].program ? numbered[number].program->name : "", 0);
    for (const struct entry *each = counts.entries; each < counts.entries + counts.room; each++)
        if (each->value) fprintf(output, "samples %u %u %lu %lu%c", each->first, each->second, each->third, each->value, 0);
    fprintf(output, "weights %.0f %.0f%c", running_samples, squared_samples, 0);
}
