/* Runs the harness's checks and repetitions on a CUDA device.
 *
 * Each array has a twin on the device, guards included. In a check, everything is copied over
 * before the call and back after it, so that the harness sees unwritten outputs, overruns and
 * changed inputs just as it does on the CPU. In a repetition the arrays stay on the device. */
#define _GNU_SOURCE
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "device.h"
#include "harness.h"

/* These are in the runtime library, but not every installation has their header. */
cudaError_t cudaProfilerStart(void), cudaProfilerStop(void);

enum { GUARD = 4096 };
static const double BATCH_SECONDS = 1e-3;
static const double WARM_UP_SECONDS = 25e-3;  /* an idle device is slow at first */
static const double EVENT_SECONDS = 0.5e-6;   /* the resolution of cudaEventElapsedTime */

static const struct rooflab_cuda_kernel *user;
static struct rooflab_job *job;
static struct rooflab_launch launch;
static void **twins, **pristine;
static void *filler;
static size_t filler_bytes;
static cudaEvent_t begun, ended;

static void require(cudaError_t status, const char *what) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s: %s (%s).\n", what, cudaGetErrorString(status), cudaGetErrorName(status));
    _exit(1);
}
#define CUDA(call) require(call, #call)

#define EACH_ARRAY(i)                                 \
    for (int i = 0; i < user->rooflab_arguments; i++) \
        if (job->slots[i].intent != ROOFLAB_SCALAR)

static void *allocate(size_t bytes) {
    void *memory;
    require(cudaMalloc(&memory, bytes), "The arrays do not fit on the device");
    return memory;
}

static void read_launch(void) {
    const char *text = getenv("ROOFLAB_LAUNCH");
    unsigned *grid = launch.rooflab_grid, *block = launch.rooflab_block;
    if (!text || sscanf(text, "%u %u %u %u %u %u %u", grid, grid + 1, grid + 2, block, block + 1, block + 2,
                        &launch.rooflab_shared) != 7) {
        fputs("ROOFLAB_LAUNCH must hold the grid, the block and the shared bytes.\n", stderr);
        _exit(1);
    }
    if (launch.rooflab_shared) /* beyond 48 KiB, a function has to ask */
        require(cudaFuncSetAttribute(user->rooflab_global, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     launch.rooflab_shared),
                "A block cannot have that much shared memory");
}

static void attach(struct rooflab_job *given) {
    job = given;
    twins = calloc(job->count + 1, sizeof *twins);
    pristine = calloc(job->count + 1, sizeof *pristine);
    if (!twins || !pristine) rooflab_fail("cannot allocate the arrays");
    require(cudaFree(0), "CUDA cannot start");
    for (int i = 0; i < job->count; i++) twins[i] = job->data[i];
    EACH_ARRAY(i) twins[i] = (char *)allocate(job->slots[i].bytes + 2 * GUARD) + GUARD;
    if (user->rooflab_global) read_launch();
}

static void copy(int i, size_t margin, enum cudaMemcpyKind way) {
    char *host = job->slots[i].data - margin, *twin = (char *)twins[i] - margin;
    size_t bytes = job->slots[i].bytes + 2 * margin;
    if (way == cudaMemcpyHostToDevice) CUDA(cudaMemcpy(twin, host, bytes, way));
    else CUDA(cudaMemcpy(host, twin, bytes, way));
}

/* A copy from pageable memory may return before it has arrived. */
static void copy_all(enum cudaMemcpyKind way) {
    EACH_ARRAY(i) copy(i, GUARD, way);
    CUDA(cudaDeviceSynchronize());
}

static void call_once(void) {
    user->rooflab_call(twins, &launch);
    require(cudaGetLastError(), user->rooflab_global ? "The kernel cannot launch" : "A launch or CUDA call failed");
}

static void wait_for(const char *what) {
    require(cudaGetLastError(), what);
    require(cudaDeviceSynchronize(), what);
}

static void setup(void **host) {
    (void)host;
    copy_all(cudaMemcpyHostToDevice);
    user->rooflab_setup(twins);
    wait_for("The setup failed");
    copy_all(cudaMemcpyDeviceToHost); /* it may have filled a scratch array */
}

static void checked_call(void **host, long calls) {
    (void)host;
    copy_all(cudaMemcpyHostToDevice);
    while (calls--) call_once();
    wait_for("The kernel failed");
    copy_all(cudaMemcpyDeviceToHost);
}

static void teardown(void **host) {
    (void)host;
    user->rooflab_teardown(twins);
    wait_for("The teardown failed");
}

static double seconds_since_begun(void) {
    float milliseconds;
    CUDA(cudaEventRecord(ended, 0));
    require(cudaEventSynchronize(ended), "The kernel failed");
    CUDA(cudaEventElapsedTime(&milliseconds, begun, ended));
    return 1e-3 * milliseconds;
}

/* Times the copy of the inputs to the device, or of the outputs back. */
static double transfer_seconds(enum cudaMemcpyKind way) {
    unsigned intent = way == cudaMemcpyHostToDevice ? ROOFLAB_IN : ROOFLAB_OUT;
    CUDA(cudaEventRecord(begun, 0));
    EACH_ARRAY(i) {
        if (job->slots[i].intent == intent || job->slots[i].intent == ROOFLAB_INOUT) copy(i, 0, way);
    }
    return seconds_since_begun();
}

static void restore(void) {
    EACH_ARRAY(i) {
        if (pristine[i]) CUDA(cudaMemcpyAsync(twins[i], pristine[i], job->slots[i].bytes, cudaMemcpyDeviceToDevice, 0));
    }
}

/* Calls back to back between two events. A host function may use streams that our events do not
 * wait for, so there the whole device is waited for, at both ends. */
static double stretch(long calls) {
    if (filler) {
        user->rooflab_flush(filler, filler_bytes);
        require(cudaGetLastError(), "L2 cannot be emptied");
    }
    if (!user->rooflab_global) CUDA(cudaDeviceSynchronize());
    CUDA(cudaEventRecord(begun, 0));
    while (calls--) call_once();
    if (!user->rooflab_global) wait_for("The kernel failed");
    return seconds_since_begun();
}

/* The time that a stretch of no calls takes. */
static double clock_tick(void) {
    double least = stretch(0);
    for (int i = 0; i < 8; i++) {
        double seconds = stretch(0);
        if (seconds < least) least = seconds;
    }
    return least > EVENT_SECONDS ? least : EVENT_SECONDS;
}

/* In-place arrays are restored from these copies before every call. */
static void keep_pristine(void) {
    EACH_ARRAY(i) {
        if (job->slots[i].intent != ROOFLAB_INOUT || !job->slots[i].bytes) continue;
        pristine[i] = allocate(job->slots[i].bytes);
        CUDA(cudaMemcpy(pristine[i], twins[i], job->slots[i].bytes, cudaMemcpyDeviceToDevice));
    }
}

/* Reading this pushes the arrays out of L2. NVIDIA does not document which lines are evicted
 * first, so it is several times as large. */
static void allocate_filler(void) {
    int device, l2;
    CUDA(cudaGetDevice(&device));
    CUDA(cudaDeviceGetAttribute(&l2, cudaDevAttrL2CacheSize, device));
    filler = allocate(filler_bytes = 4 * (size_t)l2);
    CUDA(cudaMemsetAsync(filler, 1, filler_bytes, 0));
}

/* The returned value has no copy on the device. */
static void upload(int i) {
    if (i < user->rooflab_arguments) copy(i, 0, cudaMemcpyHostToDevice);
    CUDA(cudaDeviceSynchronize());
}

static void download(int i) {
    if (i < user->rooflab_arguments) copy(i, 0, cudaMemcpyDeviceToHost);
}

/* A pilot or a repetition, as timing.c runs them, with the times of the two transfers. */
static void repetition(struct rooflab_job *given, int cold) {
    CUDA(cudaEventCreate(&begun));
    CUDA(cudaEventCreate(&ended));
    copy_all(cudaMemcpyHostToDevice); /* the first copy each way sets up the driver's buffers */
    copy_all(cudaMemcpyDeviceToHost);
    double to_device = transfer_seconds(cudaMemcpyHostToDevice);
    keep_pristine();
    if (cold) allocate_filler();
    struct rooflab_results results = rooflab_measure(given, cold);
    results.to_device = to_device;
    results.to_host = transfer_seconds(cudaMemcpyDeviceToHost);
    rooflab_write_results(given, results);
}

/* In place of a repetition, shows Nsight Compute one call. For a cold one, it empties L2 itself. */
static void profiled_call(struct rooflab_job *given, int cold) {
    (void)cold;
    copy_all(cudaMemcpyHostToDevice);
    keep_pristine();
    if (given->schedule.method == ROOFLAB_NEW) rooflab_load_set(given, 1, 0);
    if (given->schedule.warm_up) {
        if (given->schedule.method == ROOFLAB_FIRST) rooflab_load_set(given, ROOFLAB_DECOY, 0);
        call_once();
        wait_for("The kernel failed");
    }
    if (given->set == ROOFLAB_DECOY) rooflab_set_up(given, 0);
    if (given->set) rooflab_load_set(given, 0, 0);
    restore();
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaProfilerStart());
    call_once();
    wait_for("The kernel failed");
    CUDA(cudaProfilerStop());
}

int rooflab_cuda_main(const struct rooflab_cuda_kernel *given, int argc, char **argv) {
    struct rooflab_device device = {attach, getenv("ROOFLAB_PROFILED") ? profiled_call : repetition,
                                    stretch, clock_tick, upload, download, restore, BATCH_SECONDS, WARM_UP_SECONDS};
    struct rooflab_kernel kernel = {.rooflab_setup = given->rooflab_setup ? setup : 0,
                                    .rooflab_call = checked_call,
                                    .rooflab_teardown = given->rooflab_teardown ? teardown : 0};
    user = given;
    rooflab_device = &device;
    return rooflab_main(&kernel, argc, argv);
}
