/* The simulated caches and branch predictor.
 *
 * A line can only displace lines of its own set. So a sample of the sets is simulated for the whole run,
 * which needs no warm-up (Kessler, Hill and Wood, IEEE Transactions on Computers 43(6), 1994). The sets
 * are chosen by a line's place in its page, which is part of the set's number at every level.
 *
 * Each thread has its own caches, except that all threads and processes share the last level. They
 * update it without locks, since a lost update costs one line at most.
 *
 * In short bursts the simulator sees everything. The bursts feed the branch predictor, and show whether
 * the lines outside the sample miss the first level far more often than those in it. */
#include "translator.h"

/* A cached line is its number, and below that the access that made it dirty, counted from 1. */
enum { WRITER_BITS = 20, WRITER = (1 << WRITER_BITS) - 1 };
enum { BURST_BLOCKS = 1 << 14, GAP_BLOCKS = 1 << 20 };

static int is_running(void) { return !plan->has_window || plan->window == WARMING || plan->window == OPEN; }

void set_filter(struct thread *thread) {
    for (int i = 0; i < 256; i++) thread->filter[i] = is_running() && (thread->burst || plan->group[i % LINE]);
}

static inline uint64_t *set_of(struct thread *thread, unsigned level, uint64_t line) {
    return thread->lines[level] + (line >> WRITER_BITS & (plan->sets[level] - 1)) * plan->ways[level];
}

/* Makes the line the most recently used of its set. On a miss, `victim` is the one that had to go. */
static inline int hits(struct thread *thread, unsigned level, uint64_t line, uint64_t *victim) {
    uint64_t *set = set_of(thread, level, line), *end = set + plan->ways[level], moved = line;
    for (uint64_t *way = set; way < end; way++) {
        uint64_t held = *way;
        if ((held ^ line) <= WRITER) {
            *way = moved;
            *set = line & WRITER ? line : held;
            return 1;
        }
        *way = moved;
        moved = held;
    }
    *victim = moved;
    return 0;
}

static uint64_t *find(struct thread *thread, unsigned level, uint64_t line) {
    uint64_t *set = set_of(thread, level, line);
    for (uint64_t *way = set; way < set + plan->ways[level]; way++)
        if ((*way ^ line) <= WRITER) return way;
    return 0;
}

/* A write-back counts for the store that caused it. If that is none of the counted code's, such as the
 * harness's restoring of an array, it counts for the access that evicts the line. */
static void write_back(struct thread *thread, unsigned level, uint64_t line, uint32_t evictor, int group) {
    uint32_t writer = (line & WRITER) - 1;
    if (plan->accesses[writer].kind & UNCOUNTED) writer = evictor;
    uint64_t *held = 0;
    while (!held && level < plan->levels) {
        thread->log.results.traffic[writer].bytes[group][level++] += LINE;
        if (level < plan->levels) held = find(thread, level, line);
    }
    if (held) *held = line;
}

static void touch(struct thread *thread, uint32_t number, uint64_t address, uint64_t bytes) {
    struct traffic *traffic = &thread->log.results.traffic[number];
    int kind = plan->accesses[number].kind, group = plan->group[address / LINE % LINE] - 1;
    uint64_t line = (address / LINE ^ process_salt) << WRITER_BITS, writer = kind & STORES ? number + 1 : 0, victim;
    if (group < 0) {
        if (!thread->burst || kind & STREAMS) return;
        int misses = !hits(thread, 0, line, &victim);
        if (thread->burst > BURST_BLOCKS / 2) return; /* These sets still hold what the last burst left. */
        traffic->other_accesses++;
        traffic->other_misses += misses;
    } else if (kind & STREAMS) { /* It goes to memory without reading the line, and drops any copy. */
        traffic->bytes[group][plan->levels - 1] += bytes;
        for (unsigned level = 0; level < plan->levels; level++)
            for (uint64_t *held; (held = find(thread, level, line));) *held = 0;
    } else {
        for (unsigned level = 0; level < plan->levels && !hits(thread, level, line | writer, &victim); level++, writer = 0) {
            traffic->bytes[group][level] += LINE;
            if (victim & WRITER) write_back(thread, level, victim, number, group);
        }
    }
}

static inline void touch_range(struct thread *thread, uint32_t number, uint64_t address, uint64_t bytes) {
    for (uint64_t part; bytes; address += part, bytes -= part) {
        part = LINE - address % LINE < bytes ? LINE - address % LINE : bytes;
        touch(thread, number, address, part);
    }
}

void simulate_access(struct thread *thread, uint32_t number) {
    const struct access *access = &plan->accesses[number];
    if (!is_running()) return;
    if (!access->lanes) touch_range(thread, number, thread->address, access->size * (access->kind & REPEATS ? thread->rcx : 1));
    for (int lane = 0; lane < access->lanes; lane++) {
        int64_t index = access->kind & WIDE_INDEX ? (int64_t)thread->lanes[lane] : (int32_t)(thread->lanes[lane / 2] >> lane % 2 * 32);
        touch_range(thread, number, thread->address + index * access->scale, access->size);
    }
}

/* A small TAGE (Seznec and Michaud, Journal of Instruction-Level Parallelism 8, 2006): the table with the
 * longest history that knows the branch predicts, and a wrong prediction makes an entry in the next. */
static int predicts(struct thread *thread, uint32_t block, uint32_t next) {
    static const uint64_t HISTORY[4] = {0, 0xff, 0xffffff, ~0ull};
    struct prediction *entries[4];
    uint16_t tags[4];
    int provider = 0;
    for (int table = 0; table < 4; table++) {
        uint64_t hash = ((thread->history & HISTORY[table]) ^ block * 0xc2b2ae3d27d4eb4fu) * 0x9e3779b97f4a7c15u;
        hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15u;
        entries[table] = &thread->predictions[table][hash >> 52], tags[table] = hash >> 36;
        if (entries[table]->tag == tags[table]) provider = table;
    }
    struct prediction *used = entries[provider];
    if (used->next == next) {
        used->confidence += used->confidence < 3;
        return 1;
    }
    if (used->confidence) used->confidence--;
    else used->next = next;
    for (int table = provider + 1; table < 4; table++) {
        if (entries[table]->confidence) {
            entries[table]->confidence--;
        } else {
            *entries[table] = (struct prediction){next, tags[table], 0};
            break;
        }
    }
    return 0;
}

/* Returns are taken to be predicted always. */
static void follow_branch(struct thread *thread, uint32_t from, uint32_t to) {
    const struct translation *left = &thread->translations[from + 1];
    struct events *events = &thread->log.results.events[from];
    int is_taken = thread->translations[to + 1].pc != left->pc + thread->log.blocks[from].size;
    events->seen++;
    events->taken += is_taken;
    if (left->flow == BRANCH || left->flow == SHORT_LOOP) {
        events->mispredicted += !predicts(thread, from, to);
        thread->history = thread->history << 1 | is_taken;
    } else if (left->flow == JUMP_INDIRECT || left->flow == CALL_INDIRECT) {
        events->mispredicted += !predicts(thread, from, to);
        thread->history = thread->history << 3 ^ to * 0x9e3779b9u >> 26;
    }
}

static int samples_all_sets(void) {
    for (int i = 0; i < LINE; i++)
        if (!plan->group[i]) return 0;
    return 1;
}

/* Called when the countdown of blocks ends: for each block of a burst, and at the end of a gap. The gaps
 * have random lengths, so that they do not keep step with a loop. */
void simulate_block(struct thread *thread, uint32_t number) {
    thread->countdown = 1;
    if (!thread->burst) {
        thread->burst = is_running() && samples_all_sets() ? ~0ull : BURST_BLOCKS;
        set_filter(thread);
    } else if (is_running()) {
        follow_branch(thread, thread->last_block, number);
    }
    thread->last_block = number;
    if (is_running() && --thread->burst) return;
    thread->burst = 0;
    thread->random = thread->random * 6364136223846793005u + 1442695040888963407u;
    thread->countdown = GAP_BLOCKS / 2 + (thread->random >> 32) % GAP_BLOCKS;
    set_filter(thread);
}
