/* The parts of an adapter that are the same for every signature. None of them is timed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "adapter.h"
#include "harness.h"

enum { MOST_SLOTS = 101, MOST_PLACES = 1000, LINE = 64, REFUSED = 3, SHAPE_FIELD = 7 };

static struct rooflab_array arrays[MOST_SLOTS];
static int count, is_cold;
static struct { size_t start, bytes; } places[MOST_PLACES]; /* everywhere that an array has been */
static int place_count;

/* backends/process.py reads the status and the message from this line. */
static void rooflab_refuse(const char *status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    fprintf(stderr, "\nrooflab:%s:", status);
    vfprintf(stderr, format, values);
    _exit(REFUSED);
}

static void *rooflab_memory(size_t bytes) {
    void *memory = malloc(bytes + 1);
    if (!memory) rooflab_fail("cannot allocate memory to convert the arrays");
    return memory;
}

static const char *rooflab_shape(const struct rooflab_array *array) {
    static char text[512];
    char *end = text + sprintf(text, "[");
    for (int i = 0; i < array->rank; i++)
        end += sprintf(end, "%s%ld", i ? ", " : "", array->shape[array->is_column ? array->rank - 1 - i : i]);
    strcpy(end, "]");
    return text;
}

struct rooflab_array *rooflab_array(int index) { return &arrays[index]; }

void rooflab_declare(int index, const char *name, long itemsize, int is_scratch, int is_column) {
    arrays[index] = (struct rooflab_array){name, itemsize, is_scratch, is_column, .size = 1};
    count = index + 1;
}

/* The slots are the last words of the command line, in the form that harness.h gives. */
void rooflab_read_shapes(int argc, char **argv) {
    is_cold = argc > 1 && strstr(argv[1], "cold");
    for (int i = 0; i < count && count < argc; i++) {
        struct rooflab_array *array = &arrays[i];
        long shape[16];
        char *text = strchr(argv[argc - count + i], ':');
        for (int field = 1; text && field < SHAPE_FIELD; field++) text = strchr(text + 1, ':');
        if (!text) rooflab_fail("cannot read the description of an argument");
        while ((*text == 'x' || (*text == ':' && !array->rank)) && text[1] >= '0' && text[1] <= '9')
            array->size *= shape[array->rank++] = strtol(text + 1, &text, 10);
        for (int axis = 0; axis < array->rank; axis++)
            array->shape[axis] = shape[array->is_column ? array->rank - 1 - axis : axis];
    }
}

char *rooflab_staging(struct rooflab_array *array) {
    if (!array->staged) array->staged = rooflab_memory(array->size * array->itemsize);
    return array->staged;
}

/* Notes that the function gave a container other memory. It may still hold ours, or read the bytes
 * before it in order to free it. */
void rooflab_note_replaced(void) { rooflab_arrays_stay = 1; }

/* Transposes in place, so that the harness's guards and flushes still cover what the function
 * sees. */
static void rooflab_transpose(struct rooflab_array *array, long rows, long columns) {
    enum { TILE = 32 };
    long item = array->itemsize;
    char *from = memcpy(rooflab_staging(array), array->data, array->size * item);
    for (long top = 0; top < rows; top += TILE)
        for (long j = 0; j < columns; j++)
            for (long i = top; i < rows && i < top + TILE; i++) {
                char *to = array->data + (j * rows + i) * item;
                if (item == 8) memcpy(to, from + (i * columns + j) * 8, 8);
                else memcpy(to, from + (i * columns + j) * item, item);
            }
}

void rooflab_enter(void **data) {
    for (struct rooflab_array *array = arrays; array < arrays + count; array++) {
        array->data = data[array - arrays];
        int place = 0;
        while (place < place_count && places[place].start != (size_t)array->data) place++;
        if (array->rank && place == place_count && place < MOST_PLACES) {
            places[place].start = (size_t)array->data;
            places[place_count++].bytes = array->size * array->itemsize;
        }
        if (array->is_transposed) rooflab_transpose(array, array->shape[0], array->shape[1]);
    }
}

/* A function may swap two arrays, so all are staged before any is written. */
void rooflab_leave(void) {
    for (struct rooflab_array *array = arrays; array < arrays + count; array++) {
        if (array->is_staged) memcpy(array->data, array->staged, array->size * array->itemsize);
        array->is_staged = 0;
        if (array->is_transposed) rooflab_transpose(array, array->shape[1], array->shape[0]);
    }
}

/* In a run with a cold cache, evicts memory that the harness does not know of. */
void rooflab_evict(const void *data, long bytes) {
    size_t lead = (size_t)data % LINE;
    if (is_cold && bytes) rooflab_flush(&(struct rooflab_slot){.data = (char *)data - lead, .bytes = bytes + lead});
}

/* Tables of pointers into the array, one level after another. They are made anew each time, since
 * a function may swap rows. The table of the last level is followed by a null pointer. */
void *rooflab_rows(int index, int depth) {
    struct rooflab_array *array = &arrays[index];
    long total = 0, entries = 1;
    for (int axis = 0; axis < depth - 1; axis++) total += entries *= array->shape[axis];
    if (!array->rows) array->rows = rooflab_memory((total + 1) * sizeof(void *));
    void **level = array->rows;
    entries = 1;
    for (int axis = 0; axis < depth - 1; axis++, level += entries) {
        entries *= array->shape[axis];
        for (long i = 0; i < entries; i++)
            level[i] = axis < depth - 2 ? (void *)(level + entries + i * array->shape[axis + 1])
                                        : array->data + i * (array->size / entries) * array->itemsize;
    }
    *level = 0;
    rooflab_evict(array->rows, total * sizeof(void *));
    return array->rows;
}

static char *rooflab_row(void **table, const struct rooflab_array *array, int depth, long row, long rows) {
    for (int axis = 0; axis < depth - 1; axis++) {
        rows /= array->shape[axis];
        table = table[row / rows];
        row %= rows;
    }
    return (char *)table;
}

/* A function that pivots swaps the pointers and not the rows. This puts the rows in their order. */
void rooflab_collect_rows(int index, int depth) {
    struct rooflab_array *array = &arrays[index];
    long rows = 1, first = 0;
    for (int axis = 0; axis < depth - 1; axis++) rows *= array->shape[axis];
    long bytes = rows ? array->size / rows * array->itemsize : 0;
    while (first < rows && rooflab_row(array->rows, array, depth, first, rows) == array->data + first * bytes) first++;
    if (first == rows) return;
    for (long i = 0; i < rows; i++)
        memcpy(rooflab_staging(array) + i * bytes, rooflab_row(array->rows, array, depth, i, rows), bytes);
    array->is_staged = 1;
}

void rooflab_require_range(int index, long double value, long double least, long double most, const char *taken) {
    if (value < least || value > most)
        rooflab_refuse("build_failed", "'%s' is %.0Lf, which does not fit the function's '%s': that holds %.0Lf to %.0Lf.",
                       arrays[index].name, value, taken, least, most);
}

void rooflab_misfit(const struct rooflab_array *array, const char *taken) {
    rooflab_refuse("build_failed", "'%s' has the shape %s, which does not fit the function's '%s'.", array->name,
                   rooflab_shape(array), taken);
}

void rooflab_require_extent(int index, int axis, long extent, const char *taken) {
    const struct rooflab_array *array = &arrays[index];
    if (array->shape[axis] == extent) return;
    rooflab_refuse("build_failed", "'%s' has the shape %s, but the function's '%s' has an axis of %ld in place of %ld.%s",
                   array->name, rooflab_shape(array), taken, extent, array->shape[axis],
                   strstr(taken, " :: ") && !array->is_column ? " Fortran sees a row-major shape reversed." : "");
}

void rooflab_require_size(int index, long size, const char *taken) {
    if (arrays[index].size != size) rooflab_misfit(&arrays[index], taken);
}

void rooflab_wrong_size(int index, long size) {
    const struct rooflab_array *array = &arrays[index];
    rooflab_refuse("wrong", "The kernel left %s with %ld elements in all, and not in its declared shape %s.%s",
                   array->name, size, rooflab_shape(array),
                   size == 2 * array->size ? " If it appends, clear the vector first in a 'call'." : "");
}

#ifdef LENDS
/* A container that is lent the harness's memory frees it when it is assigned or grows. Eigen frees
 * an address that it keeps just before its data: here that is an offset, or the guard's poison. */
static void (*next_free)(void *);

__attribute__((constructor(101))) static void rooflab_find_free(void) { next_free = dlsym(RTLD_NEXT, "free"); }

__attribute__((weak)) void free(void *address) {
    enum { LONGEST_OFFSET = 256 };
    if ((size_t)address >> 60 || !next_free) return;
    for (int i = 0; i < place_count; i++)
        if ((size_t)address + LONGEST_OFFSET - places[i].start <= places[i].bytes + LONGEST_OFFSET) return;
    next_free(address);
}
#endif
