// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S random_bits.cu -o random_bits.ptx
// Sums bit fields of a counter-based generator over each warp: extended products, bfe, popc, clz and redux.
#include "cuda_lite.h"

extern "C" __global__ void random_bits(float* out, unsigned seed) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, left = i, right = 0;
#pragma unroll
  for (unsigned round = 0; round < 10; round++) {
    unsigned high = __umulhi(left, 0xd256d193), low = left * 0xd256d193;
    left = high ^ right ^ (seed + round * 0x9e3779b9);
    right = low;
  }
  unsigned score = (left >> 5 & 0x7ff) + (left >> 20 & 0x3f) * __popc(right) + __builtin_clz(right | 1);
  unsigned total = __reduce_add_sync(~0u, score);
  if (threadIdx.x % 32 == 0) out[i / 32] = total;
}
