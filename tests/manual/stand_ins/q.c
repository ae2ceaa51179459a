typedef struct {
    double *values;
    int size;
} Tensor;

void scale(Tensor *t, double factor) {
    for (int i = 0; i < t->size; i++) t->values[i] *= factor;
}
