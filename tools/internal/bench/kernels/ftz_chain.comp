#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
SCALARS(uint rounds; float dt; float damping;);
INPUT(0, floats, positions);
INPUT(1, floats, stiffnesses);
OUTPUT(2, floats, result);

void main() {
    uint i = gl_GlobalInvocationID.x;
    floats position = positions.at[i], pull = -dt * stiffnesses.at[i], velocity = floats(0);
    for (uint turn = 0; turn < rounds; turn++) {
        [[unroll]] for (uint k = 0; k < 8; k++) {
            velocity = fma(position, pull, velocity);
            position = fma(velocity, floats(dt), position);
        }
        velocity *= damping;
    }
    result.at[i] = position;
}
