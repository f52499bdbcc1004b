// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S attention.cu -o attention.ptx
// Attention in one pass, with a running softmax. A thread takes a query of 32 numbers, and blockIdx.y is the head.
#include "cuda_lite.h"

// A head has n queries, keys and values. Scores are scaled to powers of two.
extern "C" __global__ void attention(const float4* queries, const float4* keys, const float4* values, float4* out,
                                     unsigned n, float scale) {
  __shared__ float4 key_tile[32 * 8], value_tile[32 * 8];
  unsigned t = threadIdx.x, head = blockIdx.y * n * 8, own = head + (blockIdx.x * 64 + t) * 8;
  float4 query[8], mix[8] = {};
  float top = -1e30f, sum = 0;
#pragma unroll
  for (unsigned d = 0; d < 8; d++) query[d] = queries[own + d];
#pragma unroll 1
  for (unsigned start = 0; start < n; start += 32) {
#pragma unroll
    for (unsigned part = 0; part < 256; part += 64) {
      key_tile[part + t] = keys[head + start * 8 + part + t];
      value_tile[part + t] = values[head + start * 8 + part + t];
    }
    __syncthreads();
#pragma unroll 1
    for (unsigned k = 0; k < 32; k++) {
      float score = 0;
#pragma unroll
      for (unsigned d = 0; d < 8; d++) {
        float4 q = query[d], key = key_tile[8 * k + d];
        score = fmaf(q.w, key.w, fmaf(q.z, key.z, fmaf(q.y, key.y, fmaf(q.x, key.x, score))));
      }
      score *= scale;
      float higher = fmaxf(top, score), decay = exp2f(top - higher), weight = exp2f(score - higher);
      top = higher;
      sum = fmaf(sum, decay, weight);
#pragma unroll
      for (unsigned d = 0; d < 8; d++) {
        float4 m = mix[d], v = value_tile[8 * k + d];
        mix[d] = {fmaf(weight, v.x, m.x * decay), fmaf(weight, v.y, m.y * decay),
                  fmaf(weight, v.z, m.z * decay), fmaf(weight, v.w, m.w * decay)};
      }
    }
    __syncthreads();
  }
  float inverse = 1 / sum;
#pragma unroll
  for (unsigned d = 0; d < 8; d++)
    out[own + d] = {mix[d].x * inverse, mix[d].y * inverse, mix[d].z * inverse, mix[d].w * inverse};
}
