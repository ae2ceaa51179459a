// Rows are 4096 bytes apart, so a whole column falls into one set of L1, which holds 8 to 12 lines.
#define ROW 512
#include "columns.h"
