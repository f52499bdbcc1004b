#version 460

layout(local_size_x = 64) in;
layout(binding = 0) restrict readonly buffer X { vec4 x[]; };
layout(binding = 1) restrict readonly buffer Y { vec4 y[]; };
layout(binding = 2) restrict writeonly buffer Out { vec4 result[]; };
layout(push_constant) uniform Scalars { uint n; float a; };

// n is a multiple of 4.
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (4 * i < n) result[i] = fma(vec4(a), x[i], y[i]);
}
