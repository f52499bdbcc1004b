#version 460

layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer X { float x[]; };
layout(binding = 1) restrict readonly buffer Y { float y[]; };
layout(binding = 2) restrict writeonly buffer Out { float result[]; };
layout(push_constant) uniform Scalars { uint n; float a; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) result[i] = fma(a, x[i], y[i]);
}
