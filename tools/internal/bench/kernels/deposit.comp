#version 460
#include "twin.glsl"

#if NATIVE
#extension GL_EXT_shader_atomic_float : require
#endif

layout(local_size_x = 256) in;
SCALARS(uint n;);
INPUT(0, vec4, particles);

#if NATIVE
BUFFER(1, , float, grid);

void add(uint point, float mass) {
    atomicAdd(grid.at[point], mass);
}
#else
BUFFER(1, , uint, grid);

// A stale first value costs only another turn.
void add(uint point, float mass) {
    uint seen = grid.at[point], expected;
    do {
        expected = seen;
        seen = atomicCompSwap(grid.at[point], expected, floatBitsToUint(uintBitsToFloat(expected) + mass));
    } while (seen != expected);
}
#endif

void main() {
    vec3 particle = particles.at[gl_GlobalInvocationID.x].xyz;
    vec2 cell = floor(particle.xy), within = particle.xy - cell;
    float upper = particle.z * within.y, lower = particle.z - upper;
    uint corner = uint(cell.y) * n + uint(cell.x);
    add(corner, lower * (1 - within.x));
    add(corner + 1, lower * within.x);
    add(corner + n, upper * (1 - within.x));
    add(corner + n + 1, upper * within.x);
}
