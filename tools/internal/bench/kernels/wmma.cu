// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S wmma.cu -o wmma.ptx
// A scaled product of f16 matrices, straight from global memory, by wmma.
#include "cuda_lite.h"

constexpr int ROW_MAJOR = 0, ROW_BY_ROW = 0, UNSATURATED = 0;

// A block makes 64 by 64 results, and a warp 32 by 32.
extern "C" __global__ void wmma(const __half* a, const __half* b, float* out, unsigned n, float scale) {
  unsigned row = blockIdx.y * 64 + threadIdx.x / 64 * 32, column = blockIdx.x * 64 + threadIdx.x / 32 % 2 * 32;
  float c[2][2][8] = {};
#pragma unroll 1
  for (unsigned k = 0; k < n; k += 16) {
    int fa[2][8], fb[2][8];
#pragma unroll
    for (unsigned i = 0; i < 2; i++) {
      __hmma_m16n16k16_ld_a(fa[i], (const int*)&a[(row + 16 * i) * n + k], n, ROW_MAJOR);
      __hmma_m16n16k16_ld_b(fb[i], (const int*)&b[k * n + column + 16 * i], n, ROW_MAJOR);
    }
#pragma unroll
    for (unsigned i = 0; i < 2; i++)
#pragma unroll
      for (unsigned j = 0; j < 2; j++) __hmma_m16n16k16_mma_f32f32(c[i][j], fa[i], fb[j], c[i][j], ROW_BY_ROW, UNSATURATED);
  }
#pragma unroll
  for (unsigned i = 0; i < 2; i++)
#pragma unroll
    for (unsigned j = 0; j < 2; j++) {
      for (float& element : c[i][j]) element *= scale;
      __hmma_m16n16k16_st_c_f32(&out[(row + 16 * i) * n + column + 16 * j], c[i][j], n, ROW_MAJOR);
    }
}
