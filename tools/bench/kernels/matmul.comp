#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 16, local_size_y = 16 / EACH) in;
layout(binding = 0) restrict readonly buffer A { float a[]; };
layout(binding = 1) restrict readonly buffer B { float b[]; };
layout(binding = 2) restrict writeonly buffer Out { float result[]; };
layout(push_constant) uniform Scalars { uint n; };

shared float ta[16][16], tb[16][16];

void main() {
    uint tx = gl_LocalInvocationID.x, ty = EACH * gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = EACH * gl_GlobalInvocationID.y;
    float sums[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++) sums[e] = 0;
    for (uint start = 0; start < n; start += 16) {
        [[unroll]] for (uint e = 0; e < EACH; e++) {
            ta[ty + e][tx] = a[(row + e) * n + start + tx];
            tb[ty + e][tx] = b[(start + ty + e) * n + column];
        }
        barrier();
        [[unroll]] for (uint k = 0; k < 16; k++) {
            float factor = tb[k][tx];
            [[unroll]] for (uint e = 0; e < EACH; e++) sums[e] = fma(ta[ty + e][k], factor, sums[e]);
        }
        barrier();
    }
    [[unroll]] for (uint e = 0; e < EACH; e++) result[(row + e) * n + column] = sums[e];
}
