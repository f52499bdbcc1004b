// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -fgpu-flush-denormals-to-zero -I../../../../tests/cases -S ftz_chain.cu -o ftz_chain.ptx
// Steps damped springs in time: a chain of fma.ftz.
#include "cuda_lite.h"

extern "C" __global__ void ftz_chain(const float* positions, const float* stiffnesses, float* out, unsigned rounds,
                                     float step, float damping) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  float position = positions[i], pull = -step * stiffnesses[i], velocity = 0;
#pragma unroll 1
  for (unsigned round = 0; round < rounds; round++) {
#pragma unroll
    for (int k = 0; k < 8; k++) {
      velocity = fmaf(position, pull, velocity);
      position = fmaf(velocity, step, position);
    }
    velocity *= damping;
  }
  out[i] = position;
}
