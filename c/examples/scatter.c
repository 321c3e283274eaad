// One kernel for the conformance suite: cache[slots] = rows, where a slot of -1 is padding. Build it as subject.c says.

#include <setitem.h>
#include <string.h>

const char *setitem_capabilities(void) {
    return "name = 'a scatter in C'\n"
           "dtypes = ['float32']\n"
           "scatter = { padding = -1 }\n";
}

static void *first(const DLTensor *tensor) { return (char *)tensor->data + tensor->byte_offset; }

int setitem_assign(const DLTensor *x, const setitem_item *index, size_t index_len, const DLTensor *value,
                   const setitem_options *options) {
    (void)index_len, (void)options;
    float *cache = first(x);
    const float *rows = first(value);
    const int64_t *slots = first(index[0].array), width = x->shape[1];
    for (int64_t k = 0; k < value->shape[0]; k++) {
#ifndef FAULT
        if (slots[k] == -1) continue;
#endif
        memcpy(cache + slots[k] * width, rows + k * width, width * sizeof(float));
    }
    return SETITEM_OK;
}
