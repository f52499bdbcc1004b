// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S sparse.cu -o sparse.ptx
// A matrix in compressed rows times a vector, through ld.global.nc. A warp takes a row.
#include "cuda_lite.h"

extern "C" __global__ void sparse(const unsigned* starts, const unsigned* columns, const float* values, const float* x,
                                  float* out, unsigned rows) {
  unsigned row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  unsigned end = __ldg(&starts[row + 1]);
  float sum = 0;
#pragma unroll 1
  for (unsigned k = __ldg(&starts[row]) + lane; k < end; k += 32) sum += __ldg(&values[k]) * __ldg(&x[__ldg(&columns[k])]);
#pragma unroll
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) out[row] = sum;
}
