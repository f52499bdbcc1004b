#version 460

layout(local_size_x = 256) in;
layout(binding = 0) restrict writeonly buffer Out { float result[]; };

void main() {
    uint steps = 0;
    for (uint x = gl_GlobalInvocationID.x + 1; x != 1; steps++) x = x % 2 == 1 ? 3 * x + 1 : x / 2;
    result[gl_GlobalInvocationID.x] = steps;
}
