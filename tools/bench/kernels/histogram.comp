#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 256 / EACH) in;
layout(binding = 0) restrict readonly buffer X { float x[]; };
layout(binding = 1) restrict writeonly buffer Out { float result[]; };
layout(push_constant) uniform Scalars { uint n; };

shared uint bins[256];

void main() {
    uint t = EACH * gl_LocalInvocationID.x;
    [[unroll]] for (uint e = 0; e < EACH; e++) bins[t + e] = 0;
    barrier();
    for (uint start = 0; start < n; start += 256) {
        [[unroll]] for (uint e = 0; e < EACH; e++) atomicAdd(bins[uint(256 * x[gl_WorkGroupID.x * n + start + t + e])], 1);
    }
    barrier();
    [[unroll]] for (uint e = 0; e < EACH; e++) result[EACH * gl_GlobalInvocationID.x + e] = bins[t + e];
}
