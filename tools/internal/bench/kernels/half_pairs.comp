#version 460
#include "twin.glsl"

#if NATIVE
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define pair f16vec2
#define unpack unpackFloat2x16
#else
#define pair vec2
#define unpack unpackHalf2x16
#endif

layout(local_size_x = 256) in;
SCALARS(float gain;);
INPUT(0, uvec4, x);
INPUT(1, uvec4, gates);
OUTPUT(2, vec2, result);

void main() {
    uint i = gl_GlobalInvocationID.x;
    uvec4 values = x.at[i], gate = gates.at[i];
    pair gains = pair(gain), sum = pair(0);
    [[unroll]] for (uint k = 0; k < 4; k++) {
        pair v = unpack(values[k]) * gains, curve = pair(0.03125);
        curve = fma(curve, v, pair(-0.125));
        curve = fma(curve, v, pair(0.25));
        curve = fma(curve, v, pair(0.75));
        curve = fma(curve, v, pair(-0.25));
        sum = fma(max(curve, pair(0)), unpack(gate[k]), sum);
    }
    result.at[i] = vec2(sum);
}
