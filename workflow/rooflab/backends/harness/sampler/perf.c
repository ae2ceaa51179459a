/* Samples on a software clock, and the hardware's counts, through perf_event_open(2). */
#include "sampler.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* A ring of this size for each CPU is what Linux lets any user lock. */
enum { RING_BYTES = 512 << 10, MOST_COUNTERS = 32 };

/* The registers that are asked for, and their DWARF numbers in the order in which they come. */
#if defined(__x86_64__)
static const uint64_t REGISTER_MASK = 0xff01ff;
static const int NUMBERS[REGISTERS] = {0, 3, 2, 1, 4, 5, FP, SP, PC, 8, 9, 10, 11, 12, 13, 14, 15};
#define NUMBER(index) NUMBERS[index]
#else
static const uint64_t REGISTER_MASK = (1ul << REGISTERS) - 1;
#define NUMBER(index) (index)
#endif

int perf_sees_system;
static struct ring { struct perf_event_mmap_page *page; uint64_t head; } *rings;
static int ring_count;

static int open_event(struct perf_event_attr event, int pid, int cpu, int leader) {
    event.size = sizeof event;
    event.inherit = event.exclude_hv = 1;
    event.disabled = event.enable_on_exec = leader < 0;
    return syscall(SYS_perf_event_open, &event, pid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

/* An event that children inherit needs a ring for each CPU. Those that are offline refuse one. */
int open_rings(int pid, struct pollfd **waiting) {
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .sample_period = period,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTER_MASK, .sample_stack_user = COPIED_STACK, .sample_id_all = 1,
        .mmap = 1, .comm = 1, .comm_exec = 1, .task = 1, .watermark = 1, .wakeup_watermark = RING_BYTES / 3,
    };
    int cpus = sysconf(_SC_NPROCESSORS_CONF), trial = open_event(event, pid, -1, -1), has_failed = 0;
    size_t size = sysconf(_SC_PAGESIZE) + RING_BYTES;
    event.exclude_kernel = !(perf_sees_system = trial >= 0);
    close(trial);
    rings = allocate(0, cpus * sizeof *rings);
    *waiting = allocate(0, (cpus + 1) * sizeof **waiting);
    for (int cpu = 0; cpu < cpus && !has_failed; cpu++) {
        int file = open_event(event, pid, cpu, -1);
        if (file < 0) continue;
        (*waiting)[ring_count] = (struct pollfd){file, POLLIN, 0};
        has_failed = (rings[ring_count++].page = mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) == MAP_FAILED;
    }
    while (has_failed && ring_count) {
        munmap(rings[--ring_count].page, size);
        close((*waiting)[ring_count].fd);
    }
    return ring_count;
}

struct ids { uint32_t pid, tid; };

static void on_sample(const struct perf_event_header *header) {
    const struct { struct ids ids; uint64_t time, abi, registers[REGISTERS], size; uint8_t stack[]; } *sample = (const void *)(header + 1);
    if (sample->abi != PERF_SAMPLE_REGS_ABI_64 || (int)sample->ids.tid <= 0) return;
    struct thread *thread = thread_of(sample->ids.pid, sample->ids.tid);
    if (thread->process->is_stopped_to_sample) return;
    int is_system = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    struct registers registers = {.known = ~0ul};
    for (int index = 0; index < REGISTERS; index++) registers.value[NUMBER(index)] = sample->registers[index];
    uint64_t filled = sample->size ? *(const uint64_t *)(sample->stack + sample->size) : 0;
    struct memory memory = {.copy = sample->stack, .start = registers.value[SP], .size = filled};
    struct frame frame;
    if (is_system && !locate(thread->process, registers.value[PC], &frame)) return; /* It is in the middle of exec. */
    add_samples(thread, capture_stack(thread, &registers, &memory), is_system ? IN_SYSTEM : IN_USER_CODE, 1);
}

static void on_fork(const struct perf_event_header *header) {
    const struct { uint32_t pid, parent, tid; } *record = (const void *)(header + 1);
    struct process *child = thread_of(record->pid, record->tid)->process, *parent = find_process(record->parent);
    if (!parent || parent == child) return;
    child->mappings = allocate(child->mappings, (parent->mapping_count + 1) * sizeof *child->mappings);
    memcpy(child->mappings, parent->mappings, (child->mapping_count = parent->mapping_count) * sizeof *child->mappings);
    child->program = parent->program, child->rank = parent->rank;
}

static void on_record(const struct perf_event_header *header) {
    const struct { struct ids ids; uint64_t start, size, offset; char name[]; } *record = (const void *)(header + 1);
    if (header->type == PERF_RECORD_SAMPLE) on_sample(header);
    if (header->type == PERF_RECORD_FORK) on_fork(header);
    if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
        struct process *process = thread_of(record->ids.pid, record->ids.tid)->process;
        process->mapping_count = process->is_described = process->large_stacks = process->is_stopped_to_sample = 0;
        process->python = process->program = 0;
    }
    if (header->type == PERF_RECORD_MMAP) {
        struct process *process = thread_of(record->ids.pid, record->ids.tid)->process;
        add_mapping(process, record->start, record->start + record->size, record->offset, record->name);
        if (!process->program) process->program = module_named(record->name);
    }
}

static const void *at_tail(const struct ring *ring, uint64_t offset) {
    return (const char *)ring->page + ring->page->data_offset + (ring->page->data_tail + offset) % RING_BYTES;
}

/* Records are taken in order of time, since a sample may need a mapping that was made on another CPU. */
void drain_rings(void) {
    static uint64_t joined[(1 << 16) / 8];
    for (struct ring *each = rings; each < rings + ring_count; each++) each->head = __atomic_load_n(&each->page->data_head, __ATOMIC_ACQUIRE);
    for (;;) {
        struct ring *first = 0;
        uint64_t earliest = ~0ul;
        for (struct ring *each = rings; each < rings + ring_count; each++) {
            if (each->page->data_tail == each->head) continue;
            const struct perf_event_header *header = at_tail(each, 0);
            uint64_t time = *(const uint64_t *)at_tail(each, header->type == PERF_RECORD_SAMPLE ? 16 : header->size - 8);
            if (time <= earliest) earliest = time, first = each;
        }
        if (!first) return;
        const struct perf_event_header *header = at_tail(first, 0);
        size_t size = header->size, left = RING_BYTES - first->page->data_tail % RING_BYTES;
        if (size > left) memcpy(mempcpy(joined, header, left), at_tail(first, left), size - left);
        on_record(size > left ? (const void *)joined : header);
        __atomic_store_n(&first->page->data_tail, first->page->data_tail + size, __ATOMIC_RELEASE);
    }
}

static struct { char name[64]; int file; } counters[MOST_COUNTERS];

/* A member event joins the group of the last event that is not a member. An event that Linux
 * refuses is left out. */
void open_counters(int pid, char **events, int count) {
    for (int index = 0, leader = -1, is_member; index < count && index < MOST_COUNTERS; index++) {
        struct perf_event_attr event = {
            .exclude_kernel = 1, .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING};
        if (sscanf(events[index], "%63[^:]:%u:%llu:%d", counters[index].name, &event.type, &event.config, &is_member) != 4) return;
        counters[index].file = is_member && leader < 0 ? -1 : open_event(event, pid, -1, is_member ? leader : -1);
        if (!is_member) leader = counters[index].file;
    }
}

void write_counters(FILE *output) {
    uint64_t values[3];
    for (int index = 0; index < MOST_COUNTERS; index++)
        if (counters[index].file > 0 && read(counters[index].file, values, sizeof values) == sizeof values)
            fprintf(output, "counter %s %lu %lu %lu%c", counters[index].name, values[0], values[1], values[2], 0);
}
