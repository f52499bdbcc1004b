// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S kernels.cu -o kernels.ptx
// The benchmark's kernels. A block does the same work as a workgroup of the shader of its name.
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

// A block makes 64 by 64 results, and a thread 4 by 4.
extern "C" __global__ void matmul_blocked(const float4* a, const float4* b, float4* out, unsigned n) {
  __shared__ float4 ta[64][4], tb[16][16];
  unsigned t = threadIdx.x, tx = t % 16, ty = t / 16, quads = n / 4;
  float4 sums[4] = {};
  for (unsigned start = 0; start < quads; start += 4) {
    ta[t / 4][t % 4] = a[(blockIdx.y * 64 + t / 4) * quads + start + t % 4];
    tb[ty][tx] = b[(4 * start + ty) * quads + blockIdx.x * 16 + tx];
    __syncthreads();
#pragma unroll 1
    for (unsigned k = 0; k < 4; k++) {
      float4 rows[4] = {tb[4 * k][tx], tb[4 * k + 1][tx], tb[4 * k + 2][tx], tb[4 * k + 3][tx]};
#pragma unroll
      for (unsigned i = 0; i < 4; i++) {
        float4 left = ta[4 * ty + i][k];
        float factors[4] = {left.x, left.y, left.z, left.w};
#pragma unroll
        for (unsigned j = 0; j < 4; j++) {
          sums[i].x += factors[j] * rows[j].x, sums[i].y += factors[j] * rows[j].y;
          sums[i].z += factors[j] * rows[j].z, sums[i].w += factors[j] * rows[j].w;
        }
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (unsigned i = 0; i < 4; i++) out[(blockIdx.y * 64 + 4 * ty + i) * quads + blockIdx.x * 16 + tx] = sums[i];
}

static __device__ float warp_sum(float x) {
#pragma unroll
  for (int step = 16; step > 0; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}

// Of 256 threads.
static __device__ float block_sum(float x, float* partial) {
  x = warp_sum(x);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = x;
  __syncthreads();
  return warp_sum(threadIdx.x % 32 < 8 ? partial[threadIdx.x % 32] : 0);
}

// Each block sums 1024 numbers.
extern "C" __global__ void reduction(const float* x, float* out, int n) {
  __shared__ float partial[8];
  float sum = 0;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    int i = blockIdx.x * 1024 + k * 256 + threadIdx.x;
    if (i < n) sum += x[i];
  }
  sum = block_sum(sum, partial);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

// The running sums of each 256 numbers.
extern "C" __global__ void scan(const float* x, float* out) {
  __shared__ float totals[8];
  unsigned i = blockIdx.x * 256 + threadIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  float sum = x[i];
#pragma unroll
  for (unsigned step = 1; step < 32; step *= 2) {
    float before = __shfl_up_sync(~0u, sum, step);
    if (lane >= step) sum += before;
  }
  if (lane == 31) totals[warp] = sum;
  __syncthreads();
  out[i] = sum + warp_sum(lane < warp ? totals[lane] : 0);
}

// Each block counts its n numbers in 256 bins.
extern "C" __global__ void histogram(const float* x, float* out, unsigned n) {
  __shared__ unsigned bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 1
  for (unsigned start = 0; start < n; start += 256) atomicAdd(&bins[(unsigned)(256 * x[blockIdx.x * n + start + threadIdx.x])], 1);
  __syncthreads();
  out[blockIdx.x * 256 + threadIdx.x] = bins[threadIdx.x];
}

extern "C" __global__ void hash(float* out, unsigned rounds) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, h = i;
#pragma unroll 1
  for (unsigned round = 0; round < rounds; round++) {
    h = (h ^ h >> 16) * 0x7feb352d + round;
    h = (h << 13 | h >> 19) * 0x846ca68b;
  }
  out[i] = h >> 8;
}

// A warp takes a row of n numbers.
extern "C" __global__ void softmax(const float* x, float* out, unsigned n) {
  unsigned first = (blockIdx.x * 4 + threadIdx.x / 32) * n + threadIdx.x % 32;
  float top = -1e30f, sum = 0;
#pragma unroll 1
  for (unsigned k = 0; k < n; k += 32) top = __builtin_fmaxf(top, x[first + k]);
#pragma unroll
  for (int step = 16; step > 0; step /= 2) top = __builtin_fmaxf(top, __shfl_xor_sync(~0u, top, step));
#pragma unroll 1
  for (unsigned k = 0; k < n; k += 32) sum += __expf(x[first + k] - top);
  float scale = n / warp_sum(sum);
#pragma unroll 1
  for (unsigned k = 0; k < n; k += 32) out[first + k] = __expf(x[first + k] - top) * scale;
}

// A block takes a row of 1024 numbers.
extern "C" __global__ void layer_norm(const float4* x, const float4* weights, float4* out) {
  __shared__ float partial[2][8];
  unsigned i = blockIdx.x * 256 + threadIdx.x;
  float4 v = x[i], w = weights[threadIdx.x];
  float mean = block_sum(v.x + v.y + v.z + v.w, partial[0]) / 1024;
  v = {v.x - mean, v.y - mean, v.z - mean, v.w - mean};
  float scale = rsqrtf(block_sum(v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w, partial[1]) / 1024 + 1e-5f);
  out[i] = {v.x * scale * w.x, v.y * scale * w.y, v.z * scale * w.z, v.w * scale * w.w};
}

// Rows of a times rows of b, in pairs of f16. A warp makes 16 by 32 results, and a block 64 by 32.
extern "C" __global__ void mma(const unsigned* a, const unsigned* b, float2* out, unsigned n) {
  unsigned pairs = n / 2, group = threadIdx.x % 32 / 4, place = threadIdx.x % 4;
  unsigned row = blockIdx.y * 64 + threadIdx.x / 32 * 16 + group;
  float c[4][4] = {};
#pragma unroll 1
  for (unsigned k = 0; k < pairs; k += 8) {
    const unsigned* left = a + row * pairs + k + place;
#pragma unroll
    for (unsigned j = 0; j < 4; j++) {
      const unsigned* right = b + (blockIdx.x * 32 + 8 * j + group) * pairs + k + place;
      asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                   : "+f"(c[j][0]), "+f"(c[j][1]), "+f"(c[j][2]), "+f"(c[j][3])
                   : "r"(left[0]), "r"(left[8 * pairs]), "r"(left[4]), "r"(left[8 * pairs + 4]), "r"(right[0]), "r"(right[4]));
    }
  }
#pragma unroll
  for (unsigned j = 0; j < 4; j++) {
    out[row * pairs + blockIdx.x * 16 + 4 * j + place] = {c[j][0], c[j][1]};
    out[(row + 8) * pairs + blockIdx.x * 16 + 4 * j + place] = {c[j][2], c[j][3]};
  }
}

// A bitonic sort of each 512 numbers.
extern "C" __global__ void sort(const float* x, float* out) {
  __shared__ float keys[512];
  unsigned t = threadIdx.x, first = blockIdx.x * 512;
  keys[t] = x[first + t], keys[t + 256] = x[first + t + 256];
#pragma unroll 1
  for (unsigned size = 2; size <= 512; size *= 2)
#pragma unroll 1
    for (unsigned step = size / 2; step > 0; step /= 2) {
      __syncthreads();
      unsigned low = 2 * t - (t & (step - 1));
      float p = keys[low], q = keys[low + step];
      if ((p > q) == ((low & size) == 0)) keys[low] = q, keys[low + step] = p;
    }
  __syncthreads();
  out[first + t] = keys[t], out[first + t + 256] = keys[t + 256];
}

// Counts the steps of Collatz's rule, which differ widely between neighbours.
extern "C" __global__ void divergent(float* out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, steps = 0;
  for (unsigned x = i + 1; x != 1; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
  out[i] = steps;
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
