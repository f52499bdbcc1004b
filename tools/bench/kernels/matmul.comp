#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) restrict readonly buffer A { float a[]; };
layout(binding = 1) restrict readonly buffer B { float b[]; };
layout(binding = 2) restrict writeonly buffer Out { float result[]; };
layout(push_constant) uniform Scalars { uint n; };

shared float ta[16][16], tb[16][16];

void main() {
    uint tx = gl_LocalInvocationID.x, ty = gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    float sum = 0;
    for (uint start = 0; start < n; start += 16) {
        ta[ty][tx] = a[row * n + start + tx];
        tb[ty][tx] = b[(start + ty) * n + column];
        barrier();
        [[unroll]] for (uint k = 0; k < 16; k++) sum = fma(ta[ty][k], tb[k][tx], sum);
        barrier();
    }
    result[row * n + column] = sum;
}
