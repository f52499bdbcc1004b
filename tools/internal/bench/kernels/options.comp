#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
SCALARS(uint n; float rate; float volatility;);
INPUT(0, floats, spots);
INPUT(1, floats, strikes);
INPUT(2, floats, terms);
OUTPUT(3, floats, result);

const float LOG2_E = 1.44269504, LN_2 = 0.693147181;

floats normal(floats d) {
    floats t = 1 / (1 + 0.2316419 * abs(d));
    floats series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
    floats tail = 0.39894228 * exp2(-0.5 * LOG2_E * d * d) * series;
#if EACH == 4
    return mix(tail, 1 - tail, greaterThan(d, vec4(0)));
#else
    return mix(tail, 1 - tail, d > 0);
#endif
}

// n is a multiple of 4.
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (EACH * i >= n) return;
    floats spot = spots.at[i], strike = strikes.at[i], years = terms.at[i];
    floats spread = volatility * sqrt(years);
    floats d = (LN_2 * log2(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread;
    floats discounted = strike * exp2(-LOG2_E * rate * years);
    floats call = spot * normal(d) - discounted * normal(d - spread);
    result.at[i] = call;
    result.at[n / EACH + i] = call - spot + discounted;
}
