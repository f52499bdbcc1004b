// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S tensor_tiles.cu -o tensor_tiles.ptx
// A product of f16 matrices through tiles in shared memory, by ldmatrix and mma.
#include "cuda_lite.h"

// A block makes 64 by 64 results, and a warp 32 by 32. A uint4 holds eight numbers, and one more pads each row of a tile.
extern "C" __global__ void tensor_tiles(const uint4* a, const uint4* b, float2* out, unsigned n) {
  __shared__ uint4 ta[64][5], tb[32][9];
  unsigned t = threadIdx.x, lane = t % 32, top = t / 64 * 32, left = t / 32 % 2 * 32, eights = n / 8;
  float c[2][4][4] = {};
#pragma unroll 1
  for (unsigned start = 0; start < n; start += 32) {
#pragma unroll
    for (unsigned part = 0; part < 2; part++) {
      ta[32 * part + t / 4][t % 4] = a[(blockIdx.y * 64 + 32 * part + t / 4) * eights + start / 8 + t % 4];
      tb[16 * part + t / 8][t % 8] = b[(start + 16 * part + t / 8) * eights + blockIdx.x * 8 + t % 8];
    }
    __syncthreads();
#pragma unroll
    for (unsigned k = 0; k < 2; k++) {
      unsigned fa[2][4], fb[2][4];
#pragma unroll
      for (unsigned i = 0; i < 2; i++) {
        unsigned row_of_a = __cvta_generic_to_shared(&ta[top + 16 * i + lane % 16][2 * k + lane / 16]);
        unsigned row_of_b = __cvta_generic_to_shared(&tb[16 * k + lane % 16][left / 8 + 2 * i + lane / 16]);
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(fa[i][0]), "=r"(fa[i][1]), "=r"(fa[i][2]), "=r"(fa[i][3]) : "r"(row_of_a) : "memory");
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(fb[i][0]), "=r"(fb[i][1]), "=r"(fb[i][2]), "=r"(fb[i][3]) : "r"(row_of_b) : "memory");
      }
#pragma unroll
      for (unsigned i = 0; i < 2; i++)
#pragma unroll
        for (unsigned j = 0; j < 4; j++)
          asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                       : "+f"(c[i][j][0]), "+f"(c[i][j][1]), "+f"(c[i][j][2]), "+f"(c[i][j][3])
                       : "r"(fa[i][0]), "r"(fa[i][1]), "r"(fa[i][2]), "r"(fa[i][3]),
                         "r"(fb[j / 2][j % 2 * 2]), "r"(fb[j / 2][j % 2 * 2 + 1]));
    }
    __syncthreads();
  }
  unsigned pairs = n / 2, first = (blockIdx.y * 64 + top + lane / 4) * pairs + blockIdx.x * 32 + left / 2 + lane % 4;
#pragma unroll
  for (unsigned i = 0; i < 2; i++)
#pragma unroll
    for (unsigned j = 0; j < 4; j++) {
      out[first + 16 * i * pairs + 4 * j] = {c[i][j][0], c[i][j][1]};
      out[first + (16 * i + 8) * pairs + 4 * j] = {c[i][j][2], c[i][j][3]};
    }
}
