// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S deposit.cu -o deposit.ptx
// Shares each particle's mass among the four nearest points of a grid, by float atomics.
#include "cuda_lite.h"

// A particle has x, y and a mass. The grid has n by n points, and holds every particle.
extern "C" __global__ void deposit(const float4* particles, float* out, unsigned n) {
  float4 particle = particles[blockIdx.x * blockDim.x + threadIdx.x];
  float column = floorf(particle.x), row = floorf(particle.y);
  float right = particle.x - column, upper = particle.z * (particle.y - row), lower = particle.z - upper;
  unsigned corner = unsigned(row) * n + unsigned(column);
  atomicAdd(&out[corner], lower * (1 - right));
  atomicAdd(&out[corner + 1], lower * right);
  atomicAdd(&out[corner + n], upper * (1 - right));
  atomicAdd(&out[corner + n + 1], upper * right);
}
