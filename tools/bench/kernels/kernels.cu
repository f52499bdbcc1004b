// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_70 --cuda-feature=+ptx64 -O3 -I../../../tests/cases -S kernels.cu -o kernels.ptx
// The benchmark's kernels. Each has the same algorithm and block size as the shader of its name.
#include "cuda_lite.h"

extern "C" __global__ void saxpy(const float* x, const float* y, float* out, int n, float a) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a * x[i] + y[i];
}

// n is a multiple of the tile.
extern "C" __global__ void matmul(const float* a, const float* b, float* out, int n) {
  __shared__ float ta[16][16], tb[16][16];
  int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 16 + ty, column = blockIdx.x * 16 + tx;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    ta[ty][tx] = a[row * n + start + tx];
    tb[ty][tx] = b[(start + ty) * n + column];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 16; k++) sum += ta[ty][k] * tb[k][tx];
    __syncthreads();
  }
  out[row * n + column] = sum;
}

// Each block sums 1024 numbers: four a thread, and then a tree.
extern "C" __global__ void reduction(const float* x, float* out, int n) {
  __shared__ float partial[256];
  int t = threadIdx.x;
  float sum = 0;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    int i = blockIdx.x * 1024 + k * 256 + t;
    if (i < n) sum += x[i];
  }
  partial[t] = sum;
  __syncthreads();
#pragma unroll
  for (int half = 128; half > 0; half /= 2) {
    if (t < half) partial[t] += partial[t + half];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = partial[0];
}

extern "C" __global__ void stencil(const float* u, float* out, int n, float rate) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  int i = y * n + x;
  float centre = u[i];
  out[i] = centre + rate * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] - 4 * centre);
}

// n is a multiple of the block.
extern "C" __global__ void nbody(const float4* bodies, float4* out, int n, float softening) {
  __shared__ float4 tile[64];
  int i = blockIdx.x * 64 + threadIdx.x;
  float4 me = bodies[i], pull = {0, 0, 0, 0};
  for (int start = 0; start < n; start += 64) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < 64; k++) {
      float4 other = tile[k];
      float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + softening);
      float strength = other.w * inverse * inverse * inverse;
      pull.x += dx * strength;
      pull.y += dy * strength;
      pull.z += dz * strength;
    }
    __syncthreads();
  }
  out[i] = pull;
}
