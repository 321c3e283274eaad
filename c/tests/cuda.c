// The interface on CUDA. It needs a driver: a GPU's, or the stand-in of conformance/emulate-cuda.

#include "check.h"

// The driver's own interface, so that no toolkit is needed.
int cuInit(unsigned);
int cuDeviceGetCount(int *);
int cuDevicePrimaryCtxRetain(void **, int);
int cuCtxGetCurrent(void **);
int cuCtxSetCurrent(void *);
int cuStreamCreate(void **, unsigned);
int cuStreamSynchronize(void *);
int cuStreamDestroy_v2(void *);
int cuMemAlloc_v2(void **, size_t);
int cuMemcpyHtoDAsync_v2(void *, const void *, size_t, void *);
int cuMemcpyDtoHAsync_v2(void *, const void *, size_t, void *);
int cuStreamBeginCapture_v2(void *, int);
int cuStreamEndCapture(void *, void **);
int cuGraphInstantiateWithFlags(void **, void *, unsigned long long);
int cuGraphLaunch(void *, void *);

static void *stream, *const PER_THREAD = (void *)2;

static size_t bytes_of(const DLTensor *tensor) {
    size_t bytes = tensor->dtype.bits / 8;
    for (int axis = 0; axis < tensor->ndim; axis++) bytes *= tensor->shape[axis];
    return bytes;
}

static DLTensor upload(DLTensor host) {
    DLTensor device = host;
    device.device.device_type = kDLCUDA;
    OK(cuMemAlloc_v2(&device.data, bytes_of(&host)));
    OK(cuMemcpyHtoDAsync_v2(device.data, host.data, bytes_of(&host), stream));
    OK(cuStreamSynchronize(stream));
    return device;
}

static const void *download(const DLTensor *device) {
    static float host[16];
    OK(cuMemcpyDtoHAsync_v2(host, device->data, bytes_of(device), stream));
    OK(cuStreamSynchronize(stream));
    return host;
}

static void calls(void) {
    setitem_options options = setitem_default_options();
    options.cuda_stream = stream;
    DLTensor on_host = setitem_tensor((float[]){0, 1, 2, 3, 4, 5}, kDLFloat, 32, SHAPE(3, 2)), x = upload(on_host);
    DLTensor pair = setitem_tensor((int32_t[]){7, 8}, kDLInt, 32, SHAPE(2)), value = upload(pair);
    OK(setitem_assign(&x, INDEX(setitem_integer(0), setitem_slice(INT64_MAX, INT64_MIN, -1)), &value, &options));
    HOLDS(download(&x), float, 8, 7, 2, 3, 4, 5);

    // What is only read may be on the host.
    DLTensor rows = setitem_tensor((int64_t[]){2, 2}, kDLInt, 64, SHAPE(2));
    DLTensor scale = setitem_tensor((double[]){0.5}, kDLFloat, 64, 0, NULL);
    DLTensor mask = setitem_tensor((uint8_t[]){0, 1}, kDLBool, 8, SHAPE(2));
    setitem_options add = options;
    add.reduction = SETITEM_ADD, add.scale = &scale, add.mask = &mask;
    OK(setitem_assign(&x, INDEX(setitem_array(&rows)), &pair, &add));
    HOLDS(download(&x), float, 8, 7, 2, 3, 4, 13);

    DLTensor out = upload(setitem_tensor((float[]){0, 0}, kDLFloat, 32, SHAPE(2)));
    OK(setitem_gather(&x, INDEX(setitem_integer(1)), &out, &options));
    HOLDS(download(&out), float, 2, 3);
    OK(setitem_assign_grad(&x, INDEX(setitem_slice(1, 3, 1)), NULL, &out, &options));
    HOLDS(download(&out), float, 6, 16);
    FAILS(setitem_gather(&x, NULL, 0, &on_host, &options), BAD_DEVICE, "out: the tensor is on cpu", "A1");

    DLTensor slots = upload(setitem_tensor((int64_t[]){0, 3}, kDLInt, 64, SHAPE(2)));
    OK(setitem_assign(&x, INDEX(setitem_array(&slots)), &out, &options));
    FAILS(setitem_cuda_synchronize(0, stream), BAD_INDEX, "3", "F2");
    OK(setitem_cuda_synchronize(0, stream));
    HOLDS(download(&x), float, 8, 7, 2, 3, 4, 13);

    if (stream && stream != PER_THREAD) {
        void *graph, *runnable;
        OK(cuStreamBeginCapture_v2(stream, 0));
        add.mask = NULL, add.padded = 1;
        OK(setitem_assign(&x, INDEX(setitem_array(&slots)), &out, &add));
        FAILS(setitem_cuda_synchronize(0, stream), BAD_DEVICE, "captured", "E1");
        OK(cuStreamEndCapture(stream, &graph));
        OK(cuGraphInstantiateWithFlags(&runnable, graph, 0));
        for (int launch = 0; launch < 2; launch++) OK(cuGraphLaunch(runnable, stream));
        HOLDS(download(&x), float, 14, 23, 2, 3, 4, 13);
    }
}

int main(void) {
    void *context, *current;
    int devices;
    OK(cuInit(0));
    OK(cuDeviceGetCount(&devices));
    OK(setitem_cuda_synchronize(0, NULL));
    OK(cuCtxGetCurrent(&current));
    CHECK(current == NULL);
    FAILS(setitem_cuda_synchronize(devices, NULL), BAD_DEVICE, "there is no device", "A1");

    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(setitem_cuda_synchronize(devices - 1, NULL));
    OK(cuCtxGetCurrent(&current));
    CHECK(current == context);

    calls();
    stream = PER_THREAD;
    calls();
    OK(cuStreamCreate(&stream, 1));
    calls();
    OK(cuStreamDestroy_v2(stream));
    OK(setitem_cuda_synchronize(0, NULL));
    puts("cuda: passed");
}
