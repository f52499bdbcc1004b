// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S half_pairs.cu -o half_pairs.ptx
// A gated activation in packed f16. A thread sums four pairs, and widens the sums to f32.
#include "cuda_lite.h"

struct __align__(16) Eight { __half2 pairs[4]; };

extern "C" __global__ void half_pairs(const Eight* x, const Eight* gates, float2* out, float gain) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  Eight values = x[i], gate = gates[i];
  __half2 gains = __float2half2_rn(gain), sum = __float2half2_rn(0);
#pragma unroll
  for (int k = 0; k < 4; k++) {
    __half2 v = __hmul2(values.pairs[k], gains), curve = __float2half2_rn(0.03125f);
    curve = __hfma2(curve, v, __float2half2_rn(-0.125f));
    curve = __hfma2(curve, v, __float2half2_rn(0.25f));
    curve = __hfma2(curve, v, __float2half2_rn(0.75f));
    curve = __hfma2(curve, v, __float2half2_rn(-0.25f));
    sum = __hfma2(__hmax2(curve, __float2half2_rn(0)), gate.pairs[k], sum);
  }
  out[i] = __half22float2(sum);
}
