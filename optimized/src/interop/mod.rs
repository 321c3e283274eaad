//! Assignment where other libraries already keep their tensors. Each module has a feature of its name.
//!
//! | feature | what it adds |
//! |---|---|
//! | `ndarray` | assignment on arrays, and conversion of views both ways |
//! | `candle`, `candle-cuda` | assignment in place on candle's tensors |
//! | `dlpack` | tensors from and to NumPy, PyTorch and others; with `cuda`, on a device too |
//! | `safetensors` | views of the tensors in a file |

#[cfg(feature = "candle")]
pub mod candle;
#[cfg(feature = "dlpack")]
pub mod dlpack;
#[cfg(feature = "ndarray")]
pub mod ndarray;
#[cfg(feature = "safetensors")]
pub mod safetensors;

#[cfg(all(
    doctest,
    feature = "candle",
    feature = "ndarray",
    feature = "safetensors"
))]
#[doc = include_str!("../../../docs/integrations.md")]
struct Guide;
