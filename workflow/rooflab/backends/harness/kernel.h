/* What a backend gives the harness. A shim includes this after the user's source, so every name
 * has a prefix that no macro of the user's will meet. Each hook gets one pointer a slot. */
struct rooflab_kernel {
    void (*rooflab_setup)(void **);
    void (*rooflab_call)(void **, long);
    void (*rooflab_fetch)(void **);
    void (*rooflab_teardown)(void **);
    /* Copies with the threads that the kernel uses, so that each finds its part near it. */
    void (*rooflab_copy)(void *, const void *, __SIZE_TYPE__);
};

#ifdef __cplusplus
extern "C"
#endif
int rooflab_main(const struct rooflab_kernel *, int, char **);
