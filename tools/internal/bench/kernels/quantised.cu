// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S quantised.cu -o quantised.ptx
// A matrix of 4-bit weights times a vector of bytes, by dp4a. A warp takes a row.
#include "cuda_lite.h"

// Each group of 32 weights has a scale and an offset. A word's low nibbles meet the first 16 bytes of the vector's group.
extern "C" __global__ void quantised(const int4* __restrict__ weights, const __half2* __restrict__ scales,
                                     const int4* __restrict__ x, float* __restrict__ out, unsigned groups) {
  unsigned row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  float sum = 0;
#pragma unroll 1
  for (unsigned group = lane; group < groups; group += 32) {
    int4 packed = weights[row * groups + group], first = x[2 * group], second = x[2 * group + 1];
    int words[4] = {packed.x, packed.y, packed.z, packed.w};
    int low[4] = {first.x, first.y, first.z, first.w}, high[4] = {second.x, second.y, second.z, second.w};
    int product = 0, total = 0;
#pragma unroll
    for (int k = 0; k < 4; k++) {
      product = __dp4a(words[k] & 0x0f0f0f0f, low[k], product);
      product = __dp4a(words[k] >> 4 & 0x0f0f0f0f, high[k], product);
      total = __dp4a(0x01010101, high[k], __dp4a(0x01010101, low[k], total));
    }
    float2 scale = __half22float2(scales[row * groups + group]);
    sum = fmaf(scale.y, float(total), fmaf(scale.x, float(product), sum));
  }
#pragma unroll
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  if (lane == 0) out[row] = sum;
}
