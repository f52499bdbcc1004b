# TRITON_DISABLE_LINE_INFO=1 TRITON_LIBDEVICE_PATH=/dev/null ptxvk exec -- python triton_norm.py > triton_norm.ptx
"""Normalises each row by its root mean square, weighs it, and applies SiLU. Prints the PTX that Triton makes of that."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def triton_norm(x: tl.tensor, weights: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    live = column < width
    row = tl.load(x + at, mask=live, other=0)
    mean_square = tl.sum(row * row) / width + 1e-5
    # Triton's own rsqrt comes from NVIDIA's libdevice.
    scale = tl.inline_asm_elementwise("rsqrt.approx.f32 $0, $1;", "=f,f", [mean_square], tl.float32, True, 1)
    weighed = row * scale * tl.load(weights + column, mask=live, other=0)
    tl.store(out + at, weighed * tl.sigmoid(weighed), mask=live)


def main() -> None:
    signature = {"x": "*fp32", "weights": "*fp32", "out": "*fp32", "width": "i32", "BLOCK": "constexpr"}
    # Triton's launcher finds these for itself, from the arguments.
    multiples_of_16 = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    source = ASTSource(triton_norm, signature, {"BLOCK": 1024}, multiples_of_16)
    kernel = triton.compile(source, target=GPUTarget("cuda", 80, 32), options={"num_warps": 4})
    print(f"// It needs {kernel.metadata.shared} bytes of dynamic shared memory.")
    print(kernel.asm["ptx"], end="")


if __name__ == "__main__":
    main()
