from pathlib import Path

import pytest

import ptxvk

ROOT = Path(__file__).parents[3]
SAXPY = ROOT / "vk-runtime/examples/saxpy.ptx"


def kernel(body, parameters="", declarations="", bits=64):
    """A module whose kernel `k` takes a pointer first. `%at` is the thread's word there, and the body is on line 9."""
    offset = "mad.wide" if bits == 64 else "mad.lo"
    return f""".version 7.0
.target sm_70
.address_size {bits}
{declarations}
.visible .entry k(.param .u{bits} data{parameters}) {{
    .reg .pred %p; .reg .b32 %t, %r<4>; .reg .b{bits} %data, %at, %d;
    ld.param.u{bits} %data, [data]; mov.u32 %t, %tid.x;
    {offset}.u32 %at, %t, 4, %data;
    {body}
}}"""


BUMP = "ld.global.u32 %r0, [%at]; add.u32 %r0, %r0, %t; st.global.u32 [%at], %r0;"
ENDLESS = "again: red.global.add.u32 [%at], 1; bra again;"


@pytest.fixture(scope="session", params=[None, "reference"], ids=["vulkan", "reference"])
def device(request):
    return ptxvk.Device(request.param)
