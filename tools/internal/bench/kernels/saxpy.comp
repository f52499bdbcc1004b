#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
SCALARS(uint n; float a;);
INPUT(0, floats, x);
INPUT(1, floats, y);
OUTPUT(2, floats, result);

// n is a multiple of 4.
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (EACH * i < n) result.at[i] = fma(floats(a), x.at[i], y.at[i]);
}
