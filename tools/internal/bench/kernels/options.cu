// clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -O3 -I../../../../tests/cases -S options.cu -o options.ptx
// Prices European options by Black and Scholes: ex2, lg2, and correctly rounded quotients and roots.
#include "cuda_lite.h"

// The normal distribution, by formula 26.2.17 of Abramowitz and Stegun.
static __device__ float normal(float d) {
  float t = 1 / (1 + 0.2316419f * fabsf(d));
  float series = t * (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
  float tail = 0.39894228f * __expf(-0.5f * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

// The calls' prices come first in `out`, and then the puts'.
extern "C" __global__ void options(const float* spots, const float* strikes, const float* terms, float* out,
                                   unsigned n, float rate, float volatility) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float spot = spots[i], strike = strikes[i], years = terms[i];
  float spread = volatility * __fsqrt_rn(years);
  float d = (__logf(spot / strike) + (rate + 0.5f * volatility * volatility) * years) / spread;
  float discounted = strike * __expf(-rate * years);
  float call = spot * normal(d) - discounted * normal(d - spread);
  out[i] = call;
  out[n + i] = call - spot + discounted;
}
