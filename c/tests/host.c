// The interface on the host. `.ci/c` runs it under AddressSanitizer; the conformance suite checks the elements at large.

#define _GNU_SOURCE
#include <dirent.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "check.h"

static void writes_and_reads(void) {
    float data[6] = {0}, pair[] = {7, 8};
    DLTensor x = setitem_tensor(data, kDLFloat, 32, SHAPE(2, 3)), value = setitem_tensor(pair, kDLFloat, 32, SHAPE(2));
    OK(setitem_assign(&x, INDEX(setitem_integer(0), setitem_slice(INT64_MAX, INT64_MIN, -2)), &value, NULL));
    HOLDS(data, float, 8, 0, 7, 0, 0, 0);

    // x[..., None, -1] = 5, from an int8 that lies one byte on.
    DLTensor five = setitem_tensor((int8_t[]){0, 5}, kDLInt, 8, 0, NULL);
    five.byte_offset = 1;
    OK(setitem_assign(&x, INDEX(setitem_ellipsis(), setitem_new_axis(), setitem_integer(-1)), &five, NULL));
    HOLDS(data, float, 8, 0, 5, 0, 0, 5);

    // The value is x itself, backwards.
    DLTensor backwards = x;
    backwards.data = data + 5, backwards.strides = (int64_t[]){-3, -1};
    OK(setitem_assign(&x, NULL, 0, &backwards, NULL));
    HOLDS(data, float, 5, 0, 0, 5, 0, 8);

    DLTensor mask = setitem_tensor((uint8_t[]){1, 0, 2}, kDLBool, 8, SHAPE(3));
    setitem_item columns[] = {setitem_ellipsis(), setitem_array(&mask)};
    int64_t shape[SETITEM_MAX_RANK];
    int32_t ndim;
    OK(setitem_selected_shape(&x, columns, 2, shape, &ndim, NULL));
    CHECK(ndim == 2);
    HOLDS(shape, int64_t, 2, 2);
    double read[4];
    DLTensor out = setitem_tensor(read, kDLFloat, 64, ndim, shape);
    OK(setitem_gather(&x, columns, 2, &out, NULL));
    HOLDS(read, double, 5, 0, 5, 8);

    DLTensor empty = setitem_tensor(NULL, kDLFloat, 32, SHAPE(0, 3));
    OK(setitem_assign(&empty, NULL, 0, &five, NULL));
}

static void options_combine(void) {
    int32_t data[3] = {100, 200, 300};
    DLTensor x = setitem_tensor(data, kDLInt, 32, SHAPE(3));
    DLTensor slots = setitem_tensor((int16_t[]){2, -1, 2, 0, 1}, kDLInt, 16, SHAPE(5));
    DLTensor value = setitem_tensor((uint8_t[]){1, 2, 3, 4, 5}, kDLUInt, 8, SHAPE(5));
    DLTensor mask = setitem_tensor((uint8_t[]){1, 1, 1, 1, 0}, kDLBool, 8, SHAPE(5));
    DLTensor scale = setitem_tensor((float[]){10, 10, 2, 0.5f, 10}, kDLFloat, 32, SHAPE(5));
    DLTensor offset = setitem_tensor((double[]){0.75}, kDLFloat, 64, 0, NULL);
    setitem_options options = setitem_default_options();
    options.padded = 1, options.reduction = SETITEM_ADD;
    options.mask = &mask, options.scale = &scale, options.offset = &offset;
    OK(setitem_assign(&x, INDEX(setitem_array(&slots)), &value, &options));
    HOLDS(data, int32_t, 103, 200, 318);

    float read[5] = {1, 1, 1, 1, 1};
    DLTensor out = setitem_tensor(read, kDLFloat, 32, SHAPE(5));
    options.reduction = SETITEM_REPLACE;
    OK(setitem_gather(&x, INDEX(setitem_array(&slots)), &out, &options));
    HOLDS(read, float, 3180.75f, 0.75f, 636.75f, 52.25f, 1);
}

static void lists_and_gradients(void) {
    float data[6] = {1, 2, 3, 4, 5, 6}, of_x[6], of_value[2];
    DLTensor x = setitem_tensor(data, kDLFloat, 32, SHAPE(2, 3)), x_grad = x;
    DLTensor value_grad = setitem_tensor(of_value, kDLFloat, 32, SHAPE(2));
    x_grad.data = of_x;
    setitem_attributes tail = {.starts = LIST(1), .ends = LIST(3), .steps = LIST(1), .axes = LIST(1)};
    OK(setitem_set_value_grad(&x, &tail, &x_grad, &value_grad, NULL));
    HOLDS(of_x, float, 1, 0, 0, 4, 0, 0);
    HOLDS(of_value, float, 7, 9);
    OK(setitem_set_value(&x, &tail, &value_grad, NULL));
    HOLDS(data, float, 1, 7, 9, 4, 7, 9);

    OK(setitem_assign_grad(&x, INDEX(setitem_ellipsis(), setitem_integer(0)), NULL, &value_grad, NULL));
    HOLDS(of_value, float, 1, 4);
    OK(setitem_assign_grad(&x, INDEX(setitem_integer(1)), &x, NULL, NULL));
    HOLDS(data, float, 1, 7, 9, 0, 0, 0);
}

static void foreign_formats_move_and_never_mix(void) {
    enum { E4M3FNUZ = 11, E8M0 = 14 };
    uint8_t data[2] = {0};
    DLTensor x = setitem_tensor(data, E8M0, 8, SHAPE(2)), value = setitem_tensor((uint8_t[]){9}, E8M0, 8, 0, NULL);
    OK(setitem_assign(&x, INDEX(setitem_integer(1)), &value, NULL));
    value.dtype.code = E4M3FNUZ;
    FAILS(setitem_assign(&x, NULL, 0, &value, NULL), BAD_DTYPE, "float8_e4m3fnuz", "C4");
    HOLDS(data, uint8_t, 0, 9);
}

// Each bad tensor is refused in each place, by name.
static void refuses(DLTensor bad, int status, const char *words) {
    float data[4] = {1, 2, 3, 4};
    DLTensor good = setitem_tensor(data, kDLFloat, 32, SHAPE(4)), nine = setitem_tensor((float[]){9}, kDLFloat, 32, 0, NULL);
    setitem_options masked = setitem_default_options(), scaled = masked, shifted = masked;
    masked.mask = scaled.scale = shifted.offset = &bad;
    setitem_attributes all = {0};
    int64_t shape[SETITEM_MAX_RANK];
    int32_t ndim = -7;
#define REFUSED(name, call) CHECK((call) == status && says(words, ")") && strstr(setitem_last_error(), name ": ") == setitem_last_error())
    REFUSED("x", setitem_assign(&bad, NULL, 0, &nine, NULL));
    REFUSED("value", setitem_assign(&good, NULL, 0, &bad, NULL));
    REFUSED("an index array", setitem_assign(&good, INDEX(setitem_array(&bad)), &nine, NULL));
    REFUSED("options.mask", setitem_assign(&good, NULL, 0, &nine, &masked));
    REFUSED("options.scale", setitem_assign(&good, NULL, 0, &nine, &scaled));
    REFUSED("options.offset", setitem_gather(&nine, NULL, 0, &good, &shifted));
    REFUSED("value", setitem_set_value(&good, &all, &bad, NULL));
    REFUSED("out", setitem_gather(&good, NULL, 0, &bad, NULL));
    REFUSED("x", setitem_selected_shape(&bad, NULL, 0, shape, &ndim, NULL));
    REFUSED("out_grad", setitem_assign_grad(&bad, NULL, 0, &good, NULL, NULL));
    REFUSED("value_grad", setitem_set_value_grad(&good, &all, &good, &bad, NULL));
    HOLDS(data, float, 1, 2, 3, 4);
    CHECK(ndim == -7);
}

static void bad_tensors(void) {
    float data[4] = {0};
    const DLTensor good = setitem_tensor(data, kDLFloat, 32, SHAPE(2, 2));
    DLTensor bad;
#define REFUSES(change, status, words) (bad = good, change, refuses(bad, SETITEM_##status, words))
    REFUSES(bad.data = NULL, BAD_SHAPE, "not in any allocation");
    REFUSES(bad.byte_offset = UINT64_MAX, BAD_SHAPE, "not in any allocation");
    REFUSES(bad.strides = ((int64_t[]){INT64_MAX, INT64_MIN}), BAD_SHAPE, "not in any allocation");
    REFUSES(bad.shape = NULL, BAD_SHAPE, "no shape");
    REFUSES(bad.ndim = -1, BAD_SHAPE, "-1 axes");
    REFUSES(bad.ndim = SETITEM_MAX_RANK + 1, BAD_SHAPE, "more than 16 axes");
    REFUSES(bad.ndim = INT32_MAX, BAD_SHAPE, "more than 16 axes");
    REFUSES(bad.shape = ((int64_t[]){2, -2}), BAD_SHAPE, "an extent of -2");
    REFUSES(bad.shape = ((int64_t[]){INT64_MAX, INT64_MAX}), BAD_SHAPE, "too large");
    REFUSES(bad.dtype.code = 200, BAD_DTYPE, "code 200");
    REFUSES(bad.dtype.bits = 24, BAD_DTYPE, "24 bits");
    REFUSES(bad.dtype.lanes = 0, BAD_DTYPE, "0 lanes");
    REFUSES(bad.device.device_type = (DLDeviceType)0, BAD_DEVICE, "of type 0");
    REFUSES((bad.device = (DLDevice){kDLCUDA, -1}), BAD_DEVICE, "device -1");

    bad = good, bad.strides = (int64_t[]){1, 1};
    FAILS(setitem_assign(&bad, NULL, 0, &good, NULL), BAD_SHAPE, "overlap", "M6");
    bad = good, bad.device.device_type = kDLCUDA;
    FAILS(setitem_assign(&good, NULL, 0, &bad, NULL), BAD_DEVICE, "value: the tensor is on cuda:0", "A1");
}

static void bad_arguments(void) {
    float data[4] = {1, 2, 3, 4};
    DLTensor x = setitem_tensor(data, kDLFloat, 32, SHAPE(4)), nine = setitem_tensor((float[]){9}, kDLFloat, 32, 0, NULL);
    setitem_item first = setitem_integer(0), unset = {0};
    void *misaligned = (char *)&x + 1;
    int64_t shape[SETITEM_MAX_RANK];
    int32_t ndim;
    FAILS(setitem_assign(NULL, NULL, 0, &nine, NULL), BAD_ARGUMENT, "x is NULL", "E1");
    FAILS(setitem_assign(&x, NULL, 0, NULL, NULL), BAD_ARGUMENT, "value is NULL", "E1");
    FAILS(setitem_assign(&x, NULL, 1, &nine, NULL), BAD_ARGUMENT, "index is NULL", "E1");
    FAILS(setitem_assign(&x, INDEX(setitem_array(NULL)), &nine, NULL), BAD_ARGUMENT, "array is NULL", "E1");
    FAILS(setitem_assign(misaligned, NULL, 0, &nine, NULL), BAD_ARGUMENT, "x is misaligned", "E1");
    FAILS(setitem_assign(&x, misaligned, 1, &nine, NULL), BAD_ARGUMENT, "index is misaligned", "E1");
    FAILS(setitem_assign(&x, NULL, 0, &nine, misaligned), BAD_ARGUMENT, "options is misaligned", "E1");
    FAILS(setitem_assign(&x, &first, SIZE_MAX, &nine, NULL), BAD_ARGUMENT, "the limit is 1024", "I1");
    FAILS(setitem_assign(&x, &unset, 1, &nine, NULL), BAD_ARGUMENT, "index[0].kind is 0", "I1");
    FAILS(setitem_gather(&x, NULL, 0, NULL, NULL), BAD_ARGUMENT, "out is NULL", "E1");
    FAILS(setitem_selected_shape(&x, NULL, 0, NULL, &ndim, NULL), BAD_ARGUMENT, "shape is NULL", "E1");
    FAILS(setitem_selected_shape(&x, NULL, 0, shape, NULL, NULL), BAD_ARGUMENT, "ndim is NULL", "E1");
    FAILS(setitem_assign_grad(NULL, NULL, 0, &x, NULL, NULL), BAD_ARGUMENT, "out_grad is NULL", "E1");
    FAILS(setitem_set_value(&x, NULL, &nine, NULL), BAD_ARGUMENT, "attributes is NULL", "E1");
    FAILS(setitem_set_value_grad(&x, NULL, &x, NULL, NULL), BAD_ARGUMENT, "attributes is NULL", "E1");
    FAILS(setitem_set_value(&x, &(setitem_attributes){.ends = {NULL, 1}}, &nine, NULL), BAD_ARGUMENT, "ends is NULL", "E1");
    FAILS(setitem_set_value(&x, &(setitem_attributes){.axes = {shape, SIZE_MAX}}, &nine, NULL), BAD_ARGUMENT, "limit", "S1");
    FAILS(setitem_set_value(&x, &(setitem_attributes){.axes = LIST(0)}, &nine, NULL), BAD_INDEX, "one length", "S1");
    FAILS(setitem_cuda_synchronize(-1, NULL), BAD_ARGUMENT, "device_id is -1", "A1");

    DLTensor slots = setitem_tensor((int64_t[]){0, 4}, kDLInt, 64, SHAPE(2));
    FAILS(setitem_assign(&x, INDEX(setitem_integer(4)), &nine, NULL), BAD_INDEX, "out of range", "I2");
    FAILS(setitem_assign(&x, INDEX(setitem_slice(0, 4, 0)), &nine, NULL), BAD_INDEX, "step 0", "S2");
    FAILS(setitem_assign(&x, INDEX(setitem_array(&slots)), &nine, NULL), BAD_INDEX, "4", "F2");
    FAILS(setitem_assign(&x, INDEX(setitem_array(&nine)), &nine, NULL), BAD_DTYPE, "float32", "F1");
    FAILS(setitem_assign(&x, NULL, 0, &slots, NULL), BAD_SHAPE, "cannot assign shape [2]", "S6");

    // A selection of more axes would overrun `shape`.
    int64_t ones[SETITEM_MAX_RANK];
    for (int axis = 0; axis < SETITEM_MAX_RANK; axis++) ones[axis] = 1;
    DLTensor deep = setitem_tensor(slots.data, kDLInt, 64, SETITEM_MAX_RANK, ones);
    FAILS(setitem_selected_shape(&deep, INDEX(setitem_array(&deep)), shape, &ndim, NULL), BAD_SHAPE, "16 axes", "M4");

    setitem_options options = {0};
    FAILS(setitem_assign(&x, NULL, 0, &nine, &options), BAD_ARGUMENT, "options.size is 0", "E1");
    options.size = SIZE_MAX;
    FAILS(setitem_assign(&x, NULL, 0, &nine, &options), BAD_ARGUMENT, "setitem_default_options", "E1");
    options = setitem_default_options(), options.reduction = 5;
    FAILS(setitem_assign(&x, NULL, 0, &nine, &options), BAD_ARGUMENT, "options.reduction is 5", "U1");
    options.reduction = SETITEM_ADD;
    FAILS(setitem_assign_grad(&x, NULL, 0, &x, NULL, &options), BAD_ARGUMENT, "plain write", "G1");
    HOLDS(data, float, 1, 2, 3, 4);

    // A program that was built with a later header works, until it uses what is new.
    struct { setitem_options known; int64_t added; } later = {options, 1};
    later.known.size = sizeof later;
    FAILS(setitem_assign(&x, NULL, 0, &nine, &later.known), BAD_ARGUMENT, "does not know", "E1");
    later.added = 0;
    OK(setitem_assign(&x, NULL, 0, &nine, &later.known));
    HOLDS(data, float, 10, 11, 12, 13);
}

static void the_hosts_float_mode_changes_nothing(void) {
    float data[3];
    DLTensor x = setitem_tensor(data, kDLFloat, 32, SHAPE(3));
    DLTensor value = setitem_tensor((double[]){1 + 0x1p-30, 0x1p-140, 1e300}, kDLFloat, 64, SHAPE(3));
    fesetround(FE_UPWARD);
    feenableexcept(FE_OVERFLOW);
#ifdef __x86_64__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#endif
    OK(setitem_assign(&x, NULL, 0, &value, NULL));
    volatile float one = 1, sum = one + 0x1p-30f;
    CHECK(sum > 1);
    fesetenv(FE_DFL_ENV);
    HOLDS(data, float, 1, 0x1p-140f, INFINITY);
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void large_write(const setitem_options *options) {
    enum { LEN = 32 << 20 };
    uint8_t *data = calloc(LEN, 1), *source = calloc(LEN, 1);
    source[LEN - 1] = 7;
    DLTensor x = setitem_tensor(data, kDLUInt, 8, SHAPE(LEN)), value = x;
    value.data = source;
    OK(setitem_assign(&x, NULL, 0, &value, options));
    CHECK(data[LEN - 1] == 7);
    free(data), free(source);
}

// It runs before anything else could start a thread.
static void a_limit_of_one_starts_no_thread(void) {
    setenv("RAYON_NUM_THREADS", "2", 1);
    setitem_options options = setitem_default_options();
    options.threads = 1;
    large_write(&options);
    setitem_set_max_threads(1);
    large_write(NULL);
    CHECK(count_threads() == 1);
    setitem_set_max_threads(0);
    large_write(NULL);
    CHECK(count_threads() > 1);
}

enum { WRITERS = 4, ROWS = 64 };
static uint8_t shared[ROWS][WRITERS];

// Each thread counts in its own column of one tensor, and has its own message.
static void *count_in_column(void *argument) {
    int64_t column = (intptr_t)argument;
    DLTensor x = setitem_tensor(shared, kDLUInt, 8, SHAPE(ROWS, WRITERS));
    DLTensor one = setitem_tensor((uint8_t[]){1}, kDLUInt, 8, 0, NULL);
    setitem_options add = setitem_default_options();
    add.reduction = SETITEM_ADD;
    CHECK(*setitem_last_error() == '\0');
    char own[32];
    sprintf(own, "index %d is", (int)(ROWS + column));
    for (int round = 0; round < 200; round++) {
        FAILS(setitem_assign(&x, INDEX(setitem_integer(ROWS + column)), &one, NULL), BAD_INDEX, own, "I2");
        OK(setitem_assign(&x, INDEX(setitem_ellipsis(), setitem_integer(column)), &one, &add));
    }
    return NULL;
}

static void any_thread_may_call(void) {
    pthread_t threads[WRITERS];
    for (intptr_t k = 0; k < WRITERS; k++) CHECK(!pthread_create(&threads[k], NULL, count_in_column, (void *)k));
    for (int k = 0; k < WRITERS; k++) pthread_join(threads[k], NULL);
    for (int row = 0; row < ROWS; row++) HOLDS(shared[row], uint8_t, 200, 200, 200, 200);
}

// By now this thread's thread-local values have been destroyed.
static void works_at_exit(void) {
    large_write(NULL);
    FAILS(setitem_assign(NULL, NULL, 0, NULL, NULL), BAD_ARGUMENT, "x is NULL", "E1");
    puts("host: passed");
}

int main(void) {
    a_limit_of_one_starts_no_thread();
    writes_and_reads();
    options_combine();
    lists_and_gradients();
    foreign_formats_move_and_never_mix();
    bad_tensors();
    bad_arguments();
    the_hosts_float_mode_changes_nothing();
    any_thread_may_call();
    return atexit(works_at_exit);
}
