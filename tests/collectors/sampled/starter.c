/* Its work is done before the program starts, where the stack ends in the loader's own code. */
#include "work.h"

__attribute__((constructor)) static void start(void) { FOR_SECONDS(0.1) DIVIDE(); }
