// Every kernel, as one translation unit. `build_ptx.py` makes `kernels.ptx` from it.
//
// NVRTC has no headers, so it is plain C++. The stand-in driver runs the PTX, and must be taught any new instruction.
// Each kernel takes one struct, which `../params.rs` mirrors, and runs in blocks of THREADS.

#include "base.cuh"
#include "nest.cuh"
#include "number.cuh"
#include "lanes.cuh"
#include "combine.cuh"

#include "copy.cuh"
#include "update.cuh"
#include "pack.cuh"
#include "transpose.cuh"

#include "mask.cuh"
#include "positions.cuh"
#include "few_positions.cuh"
#include "sort.cuh"
#include "accumulate.cuh"

#include "batch.cuh"
#include "sum.cuh"
#include "upload.cuh"
