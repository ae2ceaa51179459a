// Each thread has a page for its counters. Prefetchers also fetch the lines next to a used one.
#define SPACING 1024
#include "count.h"
