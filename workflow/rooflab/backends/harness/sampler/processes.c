/* The program's processes and threads, what they have mapped, and their memory. */
#include "sampler.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/uio.h>

enum { PAGE = 4096, KEPT_PAGES = 32 };

struct thread *threads;
static struct process *processes;

struct process *find_process(int pid) {
    struct process *found = processes;
    while (found && found->pid != pid) found = found->next;
    return found;
}

struct thread *thread_of(int pid, int tid) {
    for (struct thread *each = threads; each; each = each->next)
        if (each->tid == tid && each->process->pid == pid) return each;
    struct process *process = find_process(pid);
    if (!process) {
        process = allocate(0, sizeof *process);
        *process = (struct process){processes, pid, .rank = -1};
        processes = process;
    }
    process->thread_count++;
    struct thread *thread = allocate(0, sizeof *thread);
    *thread = (struct thread){threads, process, tid, .number = -1, .call_file = -1, .times_file = -1};
    return threads = thread;
}

void forget_thread(struct thread **link) {
    struct thread *thread = *link;
    struct process *process = thread->process, **before = &processes;
    *link = thread->next;
    close(thread->call_file), close(thread->times_file);
    free(thread->write);
    free(thread);
    if (--process->thread_count) return;
    while (*before != process) before = &(*before)->next;
    *before = process->next;
    free(process->mappings);
    free(process);
}

/* The start of a thread's file, which holds until the next call. It is null if that cannot be read.
 * With `kept`, the file stays open there. */
char *read_proc(int pid, int tid, const char *name, int *kept) {
    static char text[1 << 14];
    snprintf(text, sizeof text, "/proc/%d/task/%d/%s", pid, tid, name);
    int file = kept && *kept >= 0 ? *kept : open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    ssize_t size = pread(file, text, sizeof text - 1, 0);
    if (kept) *kept = size < 0 ? -1 : file;
    if (!kept || size < 0) close(file);
    if (size < 0) return 0;
    text[size] = 0;
    return text;
}

static FILE *open_proc(int pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

static void discover_children(int pid, int tid) {
    char *text = read_proc(pid, tid, "children", 0);
    for (int child; text && (child = strtol(text, &text, 10));) thread_of(child, child);
}

/* Only perf reports new threads and processes by itself. Orphans become our own children. */
void discover_threads(void) {
    discover_children(getpid(), getpid());
    for (struct process *each = processes; each; each = each->next) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/task", each->pid);
        DIR *folder = opendir(path);
        for (struct dirent *entry; folder && (entry = readdir(folder));)
            if (atoi(entry->d_name)) discover_children(each->pid, thread_of(each->pid, atoi(entry->d_name))->tid);
        if (folder) closedir(folder);
    }
}

void add_mapping(struct process *process, uint64_t start, uint64_t end, uint64_t offset, const char *name) {
    int is_named = (name[0] == '/' && name[1] != '/' && !strstr(name, " (deleted)")) || !strcmp(name, "[vdso]");
    size_t kept = 0;
    for (struct mapping *old = process->mappings; old < process->mappings + process->mapping_count; old++)
        if (old->start < start || old->end > end) process->mappings[kept++] = *old;
    process->mappings = allocate(process->mappings, (kept + 1) * sizeof *process->mappings);
    process->mappings[kept] = (struct mapping){start, end, offset, module_named(is_named ? name : "")};
    process->mapping_count = kept + 1;
}

/* The mappings of a process that has ended are kept, for its last samples. */
void read_mappings(struct process *process) {
    FILE *file = open_proc(process->pid, "maps");
    char *line = 0, rights[5];
    size_t room;
    for (int is_first = 1, name; file && getline(&line, &room, file) > 0; is_first = 0) {
        uint64_t start, end, offset;
        if (is_first) process->mapping_count = 0;
        line[strcspn(line, "\n")] = 0;
        if (sscanf(line, "%lx-%lx %4s %lx %*s %*s %n", &start, &end, rights, &offset, &name) == 4 && rights[2] == 'x')
            add_mapping(process, start, end, offset, line + name);
    }
    free(line);
    if (file) fclose(file);
    process->mappings_read = now();
}

/* Finds its executable, and its rank as Open MPI, MPICH, Intel MPI and Slurm's PMI give it. */
void describe(struct process *process) {
    static const char *const RANKS[] = {"OMPI_COMM_WORLD_RANK=", "PMIX_RANK=", "PMI_RANK=", "MV2_COMM_WORLD_RANK=", 0};
    char link[64], path[4096] = "", *entry = 0;
    snprintf(link, sizeof link, "/proc/%d/exe", process->pid);
    if (readlink(link, path, sizeof path - 1) > 0) process->program = module_named(path);
    FILE *file = open_proc(process->pid, "environ");
    /* The environment is empty until exec has finished, so it is then read again. */
    for (size_t room; file && getdelim(&entry, &room, 0, file) > 0; process->is_described = 1)
        for (const char *const *name = RANKS; *name; name++)
            if (!strncmp(entry, *name, strlen(*name))) process->rank = atoi(entry + strlen(*name));
    free(entry);
    if (file) fclose(file);
}

/* Returns whether the address is in mapped code. Code that is in no file has address 0. */
int locate(struct process *process, uint64_t address, struct frame *frame) {
    for (size_t index = process->mapping_count; index--;) {
        const struct mapping *each = &process->mappings[index];
        if (address < each->start || address >= each->end) continue;
        read_module(each->module);
        *frame = (struct frame){each->module, address_at_offset(each->module, address - each->start + each->offset)};
        if (each->module->python_minor && frame->address)
            process->python = each->module, process->python_shift = address - frame->address;
        return 1;
    }
    return 0;
}

static struct page { uint64_t address; uint8_t bytes[PAGE]; } pages[KEPT_PAGES];

struct memory live_memory(int tid) {
    for (int index = 0; index < KEPT_PAGES; index++) pages[index].address = 1;
    return (struct memory){.tid = tid};
}

int read_memory(struct memory *memory, uint64_t address, void *to, size_t size) {
    if (memory->copy) {
        uint64_t offset = address - memory->start;
        if (offset < memory->size && size <= memory->size - offset) return memcpy(to, memory->copy + offset, size), 1;
        memory->was_too_short = 1;
        return 0;
    }
    while (size) {
        uint64_t offset = address % PAGE, part = size < PAGE - offset ? size : PAGE - offset;
        struct page *page = &pages[address / PAGE % KEPT_PAGES];
        if (page->address != address - offset) {
            struct iovec ours = {page->bytes, PAGE}, theirs = {(void *)(address - offset), PAGE};
            if (process_vm_readv(memory->tid, &ours, 1, &theirs, 1, 0) != PAGE) return 0;
            page->address = address - offset;
        }
        to = mempcpy(to, page->bytes + offset, part);
        address += part, size -= part;
    }
    return 1;
}
