#version 460

layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer X { float x[]; };
layout(binding = 1) restrict writeonly buffer Out { float result[]; };
layout(push_constant) uniform Scalars { uint n; };

shared uint bins[256];

void main() {
    uint t = gl_LocalInvocationID.x;
    bins[t] = 0;
    barrier();
    for (uint start = 0; start < n; start += 256) atomicAdd(bins[uint(256 * x[gl_WorkGroupID.x * n + start + t])], 1);
    barrier();
    result[gl_GlobalInvocationID.x] = bins[t];
}
