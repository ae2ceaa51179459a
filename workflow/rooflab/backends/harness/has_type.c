/* Compiles if the compiler can do arithmetic on REAL. */
REAL twice(REAL x) { return x + (REAL)(float)x; }
