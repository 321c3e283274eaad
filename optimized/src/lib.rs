//! Fast, exactly specified x[index] = value for tensors on CPU and CUDA.
