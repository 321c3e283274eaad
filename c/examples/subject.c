// A whole back end for the conformance suite: x[index] = value, for integers, slices, None and `...`.
//
//   cc -shared -fPIC subject.c $(pkg-config --cflags setitem) -o subject.so      Add -DFAULT to plant a fault.
//   setitem-conformance run --subject-library subject.so
//
// It gets only what it declares, so it meets no invalid input, no other dtype in the value, no overlap and no options.

#include <setitem.h>
#include <string.h>

enum { MAX_RANK = 8 };

const char *setitem_capabilities(void) {
    return "name = 'the C example'\n"
           "dtypes = ['uint8', 'int32', 'float32', 'float64']\n"
           "max_rank = 8\n"
           "features = ['index', 'strides', 'negative_strides']\n";
}

// An axis of the selection. Strides count elements.
typedef struct {
    int64_t extent, to, from;
} Axis;

static int64_t clamp(int64_t bound, int64_t extent, int backwards) {
#ifdef FAULT
    backwards = 0;  // Right for every positive step.
#endif
    if (bound < 0) return bound + extent < 0 ? -backwards : bound + extent;
    return bound >= extent ? extent - backwards : bound;
}

static void copy(char *to, const char *from, const Axis *axes, int rank, int64_t width) {
    if (rank == 0) memcpy(to, from, width);
    for (int64_t k = 0; rank > 0 && k < axes->extent; k++)
        copy(to + k * axes->to * width, from + k * axes->from * width, axes + 1, rank - 1, width);
}

int setitem_assign(const DLTensor *x, const setitem_item *index, size_t index_len, const DLTensor *value,
                   const setitem_options *options) {
    (void)options;
    Axis axes[MAX_RANK];
    int64_t first = 0;
    int rank = 0, axis = 0, unnamed = x->ndim;
    for (size_t k = 0; k < index_len; k++) unnamed -= index[k].kind == SETITEM_INTEGER || index[k].kind == SETITEM_SLICE;

    // An index with no `...` has one at its end.
    for (size_t k = 0; k <= index_len; k++) {
        setitem_item item = k < index_len ? index[k] : setitem_ellipsis();
        if (item.kind == SETITEM_ELLIPSIS) {
            for (; unnamed > 0; unnamed--, axis++) axes[rank++] = (Axis){x->shape[axis], x->strides[axis], 0};
        } else if (item.kind == SETITEM_NEW_AXIS) {
            axes[rank++] = (Axis){1, 0, 0};
        } else if (item.kind == SETITEM_INTEGER) {
            first += (item.start < 0 ? item.start + x->shape[axis] : item.start) * x->strides[axis];
            axis++;
        } else {
            int backwards = item.step < 0, sign = backwards ? -1 : 1;
            int64_t start = clamp(item.start, x->shape[axis], backwards), stop = clamp(item.stop, x->shape[axis], backwards);
            int64_t count = (stop - start) * sign > 0 ? (stop - start - sign) / item.step + 1 : 0;
            first += count > 0 ? start * x->strides[axis] : 0;
            axes[rank++] = (Axis){count, count > 1 ? item.step * x->strides[axis] : 0, 0};
            axis++;
        }
    }

    // The value lines up with the last axes, and repeats where its extent is 1.
    for (int own = value->ndim - 1, k = rank - 1; own >= 0 && k >= 0; own--, k--)
        axes[k].from = value->shape[own] == 1 ? 0 : value->strides[own];
    for (int k = 0; k < rank; k++)
        if (axes[k].extent == 0) return SETITEM_OK;
    int64_t width = x->dtype.bits / 8;
    copy((char *)x->data + x->byte_offset + first * width, (char *)value->data + value->byte_offset, axes, rank, width);
    return SETITEM_OK;
}
