"""What `torch.rs` uses of PyTorch, and the checks for a tensor that fails its quick ones."""

from __future__ import annotations

import torch
from torch import Tensor, UntypedStorage
from torch.autograd import forward_ad
from torch.nn import Parameter

__all__ = ["Parameter", "Tensor", "UntypedStorage", "torch"]

#: While all of these give something false, and `_current_level` in `FORWARD_AD` is negative, nothing is being traced.
MODE_PROBES = [torch._C._len_torch_dispatch_stack, torch._C._is_torch_function_mode_enabled, torch._C._is_tracing]
FORWARD_AD = vars(forward_ad)
# This module is imported by the first call on a tensor, which may be under any mode.
with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch._C._DisableFuncTorch():
    A_TENSOR = Tensor()


def increment_versions(tensors: tuple[Tensor]) -> None:
    torch.autograd.graph.increment_version(*tensors)


if torch.__version__ >= "2.5":
    increment_versions = torch._C._increment_version  # type: ignore[assignment, unused-ignore]


def check(tensor: Tensor) -> None:
    """Raises if the tensor means more than its memory says, so that a call would leave something stale or untraced."""
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        raise TypeError(f"a {type(tensor).__name__} has operators of its own, and its memory may not hold its values")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            "the tensor requires a gradient, which setitem does not record; pass tensor.detach(), or use torch.no_grad()"
        )
    if _is_traced():
        raise RuntimeError("PyTorch is tracing, as in make_fx, export or jit.trace, and the trace would lack this call")
    if FORWARD_AD["_current_level"] >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
        raise RuntimeError("the tensor is a dual one of forward-mode AD, and setitem does not record its tangent")


def _is_traced() -> bool:
    """Other modes, such as a default device or a counter of operations, only watch."""
    keys = torch._C._TorchDispatchModeKey
    return (
        torch._C._is_tracing()
        or torch._ops._len_torch_dispatch_stack_pre_dispatch() > 0
        or any(torch._C._get_dispatch_mode(key) is not None for key in (keys.PROXY, keys.FAKE, keys.FUNCTIONAL))
    )


def capsule_of(tensor: Tensor) -> object:
    """For a tensor that the exchange API does not describe. PyTorch's own refusals are C++ stack traces."""
    if tensor.is_nested or tensor.layout is not torch.strided:
        raise TypeError(f"a tensor must be strided, and this one is {'nested' if tensor.is_nested else tensor.layout}")
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(f"the tensor is on {tensor.device}, which is neither the CPU nor a CUDA device")
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor) or tensor._is_zerotensor():
        raise BufferError(
            "the tensor has no memory: it is a zero tensor, or inside a torch.func transform such as vmap"
        )
    try:
        return torch._C._to_dlpack(tensor)
    except RuntimeError as error:
        raise BufferError(f"PyTorch cannot lend this tensor: {str(error).splitlines()[0]}") from None


def current_stream(tensor: Tensor) -> int:
    return int(torch.cuda.current_stream(tensor.device).cuda_stream)


def order_before(tensor: Tensor, stream: int) -> None:
    """Makes `stream` wait for the work that PyTorch has queued."""
    tensor.detach().__dlpack__(stream=stream)
