//! Auto traits are part of the API, and a private field can take one away unnoticed. These fail by not compiling.

use std::fmt::Debug;

use setitem::*;

const fn shareable<T: Debug + Send + Sync + Unpin>() {}
const fn is_error<T: std::error::Error + Send + Sync + 'static>() {}

const _: () = {
    is_error::<Error>();
    shareable::<(View<f32>, ViewMut<f32>, DynView, DynViewMut)>();
    shareable::<(Index, Attributes, Prepared, Scalar)>();
    shareable::<(Tensor, TensorArray, SelectedRows, Meta, Storage, Allocation)>();
    shareable::<(Loan<f32>, LoanMut<Dyn>, Data<f32>, DataMut<f32>)>();
    #[cfg(feature = "cuda")]
    shareable::<(cuda::Stream, cuda::Batch, ViewMut<f32, cuda::Stream>)>();
    #[cfg(feature = "dlpack")]
    shareable::<interop::dlpack::ManagedTensor>();
};
