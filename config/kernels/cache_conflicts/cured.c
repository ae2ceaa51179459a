// Rows are 17 cache lines apart, so a column spreads over all the sets, and stays in L1.
#define ROW 136
#include "columns.h"
