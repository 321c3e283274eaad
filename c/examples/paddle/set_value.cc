// Paddle's set_value and its gradient on the CPU, as a custom operator over setitem.h.

#include <paddle/common/enforce.h>
#include <paddle/extension.h>
#include <paddle/phi/backends/context_pool.h>
#include <paddle/phi/core/dense_tensor.h>
#include <pybind11/complex.h>
#include <setitem.h>

#include <algorithm>
#include <array>
#include <complex>
#include <string>
#include <variant>
#include <vector>

namespace {

using paddle::DataType;
using paddle::Tensor;
using List = std::vector<int64_t>;

// It is a ValueError in Python. Paddle aborts if an operator throws any other library's exception.
[[noreturn]] void Refuse(const std::string& why) { PADDLE_THROW(common::errors::InvalidArgument("%s", why)); }

void Check(int status) {
  if (status != SETITEM_OK) Refuse(setitem_last_error());
}

uint8_t CodeOf(DataType dtype) {
  switch (dtype) {
    case DataType::BOOL: return kDLBool;
    case DataType::INT8: case DataType::INT16: case DataType::INT32: case DataType::INT64: return kDLInt;
    case DataType::UINT8: case DataType::UINT16: case DataType::UINT32: case DataType::UINT64: return kDLUInt;
    case DataType::FLOAT8_E4M3FN: return kDLFloat8_e4m3fn;
    case DataType::FLOAT8_E5M2: return kDLFloat8_e5m2;
    case DataType::BFLOAT16: return kDLBfloat;
    case DataType::FLOAT16: case DataType::FLOAT32: case DataType::FLOAT64: return kDLFloat;
    case DataType::COMPLEX64: case DataType::COMPLEX128: return kDLComplex;
    default: Refuse("set_value does not take " + phi::DataTypeToString(dtype));
  }
}

// It points into the tensor's own shape and strides.
DLTensor View(const Tensor& tensor) {
  if (!tensor.is_dense_tensor() || !tensor.has_allocation() || !tensor.is_cpu())
    Refuse("set_value takes dense tensors that have memory on the CPU");
  DLTensor view = setitem_tensor(tensor.numel() ? const_cast<void*>(tensor.data()) : nullptr, CodeOf(tensor.dtype()),
                                 8 * phi::SizeOf(tensor.dtype()), tensor.dims().size(), const_cast<int64_t*>(tensor.dims().Get()));
  if (tensor.strides().size() == view.ndim) view.strides = const_cast<int64_t*>(tensor.strides().Get());
  return view;
}

// Paddle's `empty` is not built for every dtype, but its tensors are.
Tensor Empty(const List& shape, DataType dtype) {
  auto dense = std::make_shared<phi::DenseTensor>();
  dense->Resize(common::make_ddim(shape));
  phi::DeviceContextPool::Instance().Get(phi::CPUPlace())->Alloc(dense.get(), dtype);
  return Tensor(dense);
}

Tensor Copy(const Tensor& tensor, DataType dtype) {
  DLTensor from = View(tensor);
  Tensor copy = Empty(tensor.shape(), dtype);
  DLTensor to = View(copy);
  Check(setitem_assign(&to, nullptr, 0, &from, nullptr));
  return copy;
}

template <class... Lists>
setitem_attributes Attributes(const Lists&... lists) {
  return {{lists.data(), lists.size()}...};
}

#define SIX_LISTS \
  const List &starts, const List &ends, const List &steps, const List &axes, const List &decrease_axes, const List &none_axes
#define THE_LISTS starts, ends, steps, axes, decrease_axes, none_axes

void SetValueInPlace(Tensor x, const Tensor& value, SIX_LISTS) {
  DLTensor to = View(x), from = View(value);
  setitem_attributes attributes = Attributes(THE_LISTS);
  Check(setitem_set_value(&to, &attributes, &from, nullptr));
  // A backward pass that has saved `x` then refuses it.
  x.bump_inplace_version();
}

std::vector<Tensor> SetValue(const Tensor& x, const Tensor& value, SIX_LISTS) {
  Tensor out = Copy(x, x.dtype());
  SetValueInPlace(out, value, THE_LISTS);
  return {out};
}

std::vector<Tensor> SetValueGrad(const Tensor& value, const Tensor& out_grad, SIX_LISTS) {
  Tensor x_grad = Empty(out_grad.shape(), out_grad.dtype()), value_grad = Empty(value.shape(), out_grad.dtype());
  DLTensor of_out = View(out_grad), of_x = View(x_grad), of_value = View(value_grad);
  setitem_attributes attributes = Attributes(THE_LISTS);
  Check(setitem_set_value_grad(&of_out, &attributes, &of_x, &of_value, nullptr));
  return {x_grad, value.dtype() == out_grad.dtype() ? value_grad : Copy(value_grad, value.dtype())};
}

std::vector<List> InferShape(const List& x, const List&, SIX_LISTS) { return {x}; }
std::vector<List> InferGradShape(const List& value, const List& out_grad, SIX_LISTS) { return {out_grad, value}; }
std::vector<DataType> InferDtype(DataType x, DataType) { return {x}; }

using Scalar = std::variant<bool, int64_t, uint64_t, double, std::complex<double>>;

// Each scalar is converted once, straight to the dtype of `like`.
Tensor FromScalars(const Tensor& like, const List& shape, std::vector<Scalar> scalars) {
  // A double is exact up to any count of scalars, and does not wrap past it.
  double needed = 1;
  for (int64_t extent : shape) needed *= extent;
  if (needed != scalars.size() || std::any_of(shape.begin(), shape.end(), [](int64_t extent) { return extent < 0; }))
    Refuse("the shape does not have one element for each of the scalars (rule S11)");
  Tensor tensor = Empty(shape, like.dtype());
  int64_t len = scalars.size();
  DLTensor flat = View(tensor);
  flat.ndim = 1, flat.shape = &len, flat.strides = nullptr;
  for (int64_t k = 0; k < len; k++) {
    const uint8_t code = std::array<uint8_t, 5>{kDLBool, kDLInt, kDLUInt, kDLFloat, kDLComplex}[scalars[k].index()];
    DLTensor one = std::visit([&](auto& number) { return setitem_tensor(&number, code, 8 * sizeof number, 0, nullptr); }, scalars[k]);
    setitem_item position = setitem_integer(k);
    Check(setitem_assign(&flat, &position, 1, &one, nullptr));
  }
  return tensor;
}

const std::vector<std::string> kAttributes = {
    "starts: std::vector<int64_t>", "ends: std::vector<int64_t>",          "steps: std::vector<int64_t>",
    "axes: std::vector<int64_t>",   "decrease_axes: std::vector<int64_t>", "none_axes: std::vector<int64_t>"};

}  // namespace

PD_BUILD_OP(setitem_set_value)
    .Inputs({"X", "Value"})
    .Outputs({"Out"})
    .Attrs(std::vector(kAttributes))
    .SetKernelFn(PD_KERNEL(SetValue))
    .SetInferShapeFn(PD_INFER_SHAPE(InferShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(InferDtype));

PD_BUILD_GRAD_OP(setitem_set_value)
    .Inputs({"Value", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X"), paddle::Grad("Value")})
    .Attrs(std::vector(kAttributes))
    .SetKernelFn(PD_KERNEL(SetValueGrad))
    .SetInferShapeFn(PD_INFER_SHAPE(InferGradShape));

// Paddle gives a custom operator contiguous copies of strided inputs, so a write in place would be lost in one. Its
// dispatch also costs more than its own small set_value does. So the kernel that writes in place is bound directly.
PYBIND11_MODULE(setitem_set_value, module) {
  module.def("in_place", &SetValueInPlace, py::call_guard<py::gil_scoped_release>());
  // With conversions, pybind11 would take a NumPy float32 for an integer.
  module.def("from_scalars", &FromScalars, py::arg("x"), py::arg("shape"), py::arg("scalars").noconvert());
  py::register_local_exception<common::enforce::EnforceNotMet>(module, "Error", PyExc_ValueError);
}
