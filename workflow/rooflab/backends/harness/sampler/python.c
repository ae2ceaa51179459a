/* The Python functions that a stopped thread is in, read from its interpreter's own structures. */
#include "sampler.h"

enum { LONGEST_TEXT = 1024, KEPT_CODES = 1024, MOST_STATES = 4096, MOST_CALLS = 2048, LONGEST_TABLE = 1 << 20 };
enum { OLDEST = 9, NEWEST = 13, OBJECT_TYPE = 8, OBJECT_SIZE = 16, BYTES_DATA = 32, TEXT_STATE = 32, NEXT_STATE = 8 };

/* Offsets in the structures of CPython's 64-bit release builds, from offsetof on each version's headers. */
static const struct layout {
    int main_interpreter, first_state, thread_id;
    int frame, in_cframe;         /* the thread's frame, which 3.11 and 3.12 keep one step further */
    int caller, code, position;   /* in a frame */
    int file, name, first_line, lines, bytecode;
    int ascii_data, other_data;   /* in a string */
} LAYOUTS[] = {
    {40, 8, 176, 24, -1, 24, 32, 104, 104, 112, 40, 120, 0, 48, 72},
    {40, 8, 176, 24, -1, 24, 32, 96, 104, 112, 40, 120, 0, 48, 72},
    {48, 16, 152, 56, 8, 48, 32, 56, 112, 128, 72, 136, 184, 48, 72},
    {48, 72, 136, 56, 0, 8, 0, 56, 112, 128, 68, 136, 192, 40, 56},
    {640, 0, 152, 72, -1, 8, 0, 56, 112, 128, 68, 136, 200, 40, 56},
};
/* Version 3.13 starts its runtime with a table for debuggers. */
enum { IS_FREE_THREADED = 16, OFFSET_OF_FIRST_STATE = 72 };

static struct memory *memory;
static const struct layout *layout;

static uint64_t word(uint64_t address) {
    uint64_t value;
    return address >= 4096 && read_memory(memory, address, &value, 8) ? value : 0;
}

/* Appends a string of one, two or four bytes a character, as UTF-8. */
static char *append_text(char *to, uint64_t object) {
    uint64_t state = word(object + TEXT_STATE), width = state >> 2 & 7, length = word(object + OBJECT_SIZE);
    uint64_t data = object + (state & 64 ? layout->ascii_data : layout->other_data);
    for (uint64_t index = 0; state & 32 && width <= 4 && index < length && index < LONGEST_TEXT; index++) {
        uint32_t letter = 0;
        if (!read_memory(memory, data + index * width, &letter, width)) break;
        int more = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
        *to++ = more ? (0xff80 >> more) | letter >> 6 * more : letter < ' ' ? ' ' : letter;
        while (more--) *to++ = 0x80 | (letter >> 6 * more & 63);
    }
    *to = 0;
    return to;
}

static struct module *function_of(int pid, uint64_t code) {
    static struct known { uint64_t key[5]; struct module *function; } known[KEPT_CODES];
    int first_line = word(code + layout->first_line);
    uint64_t key[5] = {pid, code, word(code + layout->file), word(code + layout->name), first_line};
    struct known *place = &known[code / 16 % KEPT_CODES];
    if (memcmp(place->key, key, sizeof key)) {
        char name[8 * LONGEST_TEXT + 64], *end = append_text(stpcpy(name, "python\n"), key[2]);
        append_text(end + sprintf(end, "\n%d\n", first_line), key[3]);
        memcpy(place->key, key, sizeof key);
        place->function = module_named(name);
    }
    return place->function;
}

static int signed_varint(uint64_t address) {
    uint32_t value = 0, byte = 64;
    for (int shift = 0; byte & 64 && shift < 32; shift += 6) value |= ((byte = word(address++)) & 63) << shift;
    return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

/* CPython describes the three forms of this table in Objects/lnotab_notes.txt and locations.md. */
static int line_of(int minor, uint64_t frame, uint64_t code) {
    uint64_t table = word(code + layout->lines), size = word(table + OBJECT_SIZE), position = word(frame + layout->position);
    int64_t offset = minor == 9 ? (int)position : minor == 10 ? 2 * (int)position : (int64_t)(position - code - layout->bytecode);
    int line = word(code + layout->first_line);
    for (uint64_t index = 0; index < size && size < LONGEST_TABLE && offset >= 0; index += minor < 11 ? 2 : 1) {
        uint64_t at = table + BYTES_DATA + index;
        uint8_t bytes[2];
        if (!read_memory(memory, at, bytes, 2)) break;
        int form = bytes[0] >> 3 & 15;
        if (minor < 11) {
            offset -= bytes[0];
            if (minor == 9 ? offset >= 0 : bytes[1] != 128) line += (int8_t)bytes[1];
        } else if (bytes[0] & 128) { /* Only the first byte of an entry has this bit. */
            offset -= 2 * (1 + (bytes[0] & 7));
            line += form == 13 || form == 14 ? signed_varint(at + 1) : form == 11 || form == 12 ? form - 10 : 0;
        }
    }
    return line > 0 ? line : 0;
}

/* A thread's id is its pthread_t, which lies at its thread pointer or, on Arm, just before it. */
static uint64_t current_frame(const struct process *process, uint64_t thread_pointer) {
    uint64_t runtime = process->python->python_runtime + process->python_shift;
    if (!layout->first_state && word(runtime + IS_FREE_THREADED)) return 0;
    uint64_t first = layout->first_state ? (uint64_t)layout->first_state : word(runtime + OFFSET_OF_FIRST_STATE);
    uint64_t state = word(word(runtime + layout->main_interpreter) + first);
    for (int count = 0; state && count < MOST_STATES; count++, state = word(state + NEXT_STATE)) {
        if (thread_pointer - word(state + layout->thread_id) >= 4096) continue;
        uint64_t frame = word(state + layout->frame);
        return layout->in_cframe < 0 ? frame : word(frame + layout->in_cframe);
    }
    return 0;
}

/* The stack becomes the Python functions, and below the innermost the libraries that it has called.
 * The interpreter's own work counts for the function that it is done for. */
void add_python_frames(struct process *process, uint64_t thread_pointer, struct memory *live, struct stack *stack) {
    const struct module *python = process->python;
    if (!python || python->python_minor < OLDEST || python->python_minor > NEWEST || !thread_pointer) return;
    memory = live, layout = &LAYOUTS[python->python_minor - OLDEST];
    struct stack found = {.is_whole = 1};
    for (const struct frame *each = stack->frames; each < stack->frames + stack->depth && found.depth < MOST_FRAMES / 2; each++)
        if (each->module != python) found.frames[found.depth++] = *each;
        else if (each->address >= python->python_loop && each->address < python->python_loop_end) break;
    int native = found.depth;
    uint64_t frame = current_frame(process, thread_pointer);
    for (int calls = 0; frame && calls < MOST_CALLS && found.depth < MOST_FRAMES; calls++, frame = word(frame + layout->caller)) {
        uint64_t code = word(frame + layout->code);
        if (word(code + OBJECT_TYPE) != python->python_code_type + process->python_shift) continue;
        struct module *function = function_of(process->pid, code);
        if (strstr(function->name, "\n<shim>\n")) continue; /* Version 3.12 puts these between calls from C. */
        if (found.depth == native) found.frames[found.depth++] = (struct frame){function, line_of(python->python_minor, frame, code)};
        else if (found.frames[found.depth - 1].module != function) found.frames[found.depth++] = (struct frame){function, 0};
    }
    found.is_whole = !frame;
    if (found.depth > native) *stack = found;
}
