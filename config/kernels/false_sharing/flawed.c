// The counters of four threads lie in one cache line, which each write takes from the other cores.
#define SPACING 4
#include "count.h"
