// Times small writes from C, through the shared library, beside the same from Rust. `small` in this folder runs it.

#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <time.h>

#include "../tests/check.h"

enum { CALLS = 50000, ROUNDS = 60 };

// Makes so many calls of that workload, and gives the sum of x.
float in_rust(size_t workload, size_t calls);

static const char *const names[] = {
    "`x[2, 3] = v`",
    "`x[2:6, 2:6] = v`",
    "`cache[:, 2:3] = token`",
    "`x[1:3, ::2, ::-1, 2, None, 1:, ::3] = v`",
    "`cache[slots] = rows`",
    "`x[2:6] = v.T`",
    "`x[2] = maximum(x[2], v * 0.5)`",
};

// As the Rust does, it builds the tensors and the index on each call.
static float in_c(size_t workload, size_t calls) {
    enum { LEN = 4 * 100 * 32 };
    float *x = calloc(LEN, sizeof(float)), *ones = malloc(128 * sizeof(float)), sum = 0;
    for (int k = 0; k < 128; k++) ones[k] = 1;
    int64_t slots[] = {5, 0, 9, 2}, transposed[] = {1, 4}, *strides = NULL;
#define REPEAT(shape, value_shape, index, options)                                                             \
    for (size_t call = 0; call < calls; call++) {                                                              \
        DLTensor to = setitem_tensor(x, kDLFloat, 32, shape), from = setitem_tensor(ones, kDLFloat, 32, value_shape); \
        from.strides = strides;                                                                                \
        OK(setitem_assign(&to, index, &from, options));                                                        \
    }                                                                                                          \
    break
#define NO_AXES 0, NULL
    DLTensor positions = setitem_tensor(slots, kDLInt, 64, SHAPE(4));
    DLTensor half = setitem_tensor((double[]){0.5}, kDLFloat, 64, NO_AXES);
    setitem_options scaled = setitem_default_options();
    scaled.scale = &half, scaled.reduction = SETITEM_MAXIMUM;
    switch (workload) {
    case 0: REPEAT(SHAPE(8, 8), NO_AXES, INDEX(setitem_integer(2), setitem_integer(3)), NULL);
    case 1: REPEAT(SHAPE(8, 8), SHAPE(4, 4), INDEX(setitem_slice(2, 6, 1), setitem_slice(2, 6, 1)), NULL);
    case 2: REPEAT(SHAPE(4, 100, 32), SHAPE(4, 1, 32), INDEX(setitem_slice(0, INT64_MAX, 1), setitem_slice(2, 3, 1)), NULL);
    case 3:
        REPEAT(SHAPE(4, 4, 4, 4, 4, 4), SHAPE(2, 2, 4, 1, 3, 2),
               INDEX(setitem_slice(1, 3, 1), setitem_slice(0, INT64_MAX, 2), setitem_slice(INT64_MAX, INT64_MIN, -1),
                     setitem_integer(2), setitem_new_axis(), setitem_slice(1, INT64_MAX, 1), setitem_slice(0, INT64_MAX, 3)),
               NULL);
    case 4: REPEAT(SHAPE(16, 32), SHAPE(4, 32), INDEX(setitem_array(&positions)), NULL);
    case 5: strides = transposed; REPEAT(SHAPE(8, 8), SHAPE(4, 8), INDEX(setitem_slice(2, 6, 1)), NULL);
    default: REPEAT(SHAPE(16, 32), SHAPE(32), INDEX(setitem_integer(2)), &scaled);
    }
    for (int k = 0; k < LEN; k++) sum += x[k];
    free(x), free(ones);
    return sum;
}

static double nanoseconds(float (*run)(size_t, size_t), size_t workload) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    run(workload, CALLS);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / CALLS;
}

int main(void) {
    puts("| float32 write | Rust, ns | C, ns | more, ns |\n|---|--:|--:|--:|");
    for (size_t workload = 0; workload < sizeof names / sizeof *names; workload++) {
        CHECK(in_c(workload, 1) == in_rust(workload, 1));
        double rust = INFINITY, c = INFINITY;
        for (int round = 0; round < ROUNDS; round++) {
            rust = fmin(rust, nanoseconds(in_rust, workload));
            c = fmin(c, nanoseconds(in_c, workload));
        }
        printf("| %s | %.0f | %.0f | %.0f |\n", names[workload], rust, c, c - rust);
    }
}
