"""Arguments, arrays, variables, textures and streams, on Vulkan and on the interpreter."""

import struct

import numpy as np
import pytest
from conftest import BUMP, SAXPY, kernel

import ptxvk


def test_saxpy_from_a_path_a_text_and_a_fat_binary(device):
    text = SAXPY.read_bytes() + b"\0"
    text += bytes(-len(text) % 8)
    entry = struct.pack("<8Q", 1 | 64 << 32, len(text), 0, 70 << 32, 0, 0, 0, 0) + text
    fat_binary = struct.pack("<2Q", 0x0010_0001_BA55_ED50, len(entry)) + entry
    for source in (SAXPY, str(SAXPY), SAXPY.read_text(), fat_binary):
        x, y = np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)
        device.load(source)["saxpy"][4, 256](1000, 2, x, y)
        np.testing.assert_array_equal(y, 2 * x + 1)


@pytest.mark.parametrize(
    "view",
    [lambda a: a.T[:2], lambda a: a[::2, ::-1], np.asfortranarray, lambda a: a.astype(">u4"), lambda a: a[1:2, 2]],
)
def test_an_array_of_any_layout_is_seen_in_the_order_of_its_indices(device, view):
    array = view(np.arange(0, 240, 10, dtype=np.uint32).reshape(4, 6))
    expected = array + np.arange(array.size).reshape(array.shape)
    device.load(kernel(BUMP))["k"][1, array.size](array)
    np.testing.assert_array_equal(array, expected)


def test_a_write_to_a_read_only_array_is_an_error(device):
    array = np.zeros(4, np.uint32)
    array.flags.writeable = False
    device.load(kernel(""))["k"][1, 4](array)
    with pytest.raises(ptxvk.ArgumentError, match="read-only"):
        device.load(kernel(BUMP))["k"][1, 4](array)
    assert not array.any()


def test_a_numpy_float_for_an_untyped_parameter_keeps_its_size(device):
    module = device.load(kernel("ld.param.b64 %d, [bits]; st.global.b64 [%at], %d;", ", .param .b64 bits"))
    array = np.zeros(1, np.float64)
    module["k"][1, 1](array, np.float64(1.5))
    assert array[0] == 1.5
    with pytest.raises(ptxvk.ArgumentError, match="4 bytes do not fill it"):
        module["k"][1, 1](array, np.float32(1.5))


def test_the_device_waits_for_its_32_bit_modules_too(device):
    device.load(kernel("trap;", bits=32))["k"][1, 1](0)
    with pytest.raises(ptxvk.Fault):
        device.synchronize()


def test_one_array_twice_is_one_pointer_and_overlapping_writes_are_refused(device):
    body = "st.global.u32 [%data], 1; ld.param.u64 %d, [other]; red.global.add.u32 [%d], 2;"
    launch = device.load(kernel(body, ", .param .u64 other"))["k"][1, 1]
    array = np.zeros(4, np.uint32)
    launch(array, array[:])
    assert array[0] == 3
    with pytest.raises(ptxvk.ArgumentError, match="overlap"):
        launch(array[:3], array[1:])
    assert list(array) == [3, 0, 0, 0]


def test_arrays_stay_on_the_device(device):
    array = device.array(np.ones((2, 3), np.uint32))
    launch = device.load(kernel(BUMP))["k"][(1, 1), (6,)]
    launch(array)
    launch(array)
    assert (array.shape, array.dtype) == ((2, 3), np.uint32)
    assert array.numpy().tolist() == [[1, 3, 5], [7, 9, 11]]
    array.set(7)
    assert np.asarray(array).sum() == 42
    assert device.zeros((0, 2), np.complex64).numpy().shape == (0, 2)


def test_structs_hold_numbers_and_pointers(device):
    body = "ld.param.u32 %r0, [s]; ld.param.u64 %d, [s+8]; st.global.u32 [%d], %r0;"
    launch = device.load(kernel(body, ", .param .align 8 .b8 s[16]"))["k"][1, 1]
    out = np.zeros(1, np.int32)
    launch(0, {0: np.int32(-3), 8: out})
    on_device = device.array(out)
    launch(0, np.array((5, on_device.address), np.dtype("i4,u8", align=True))[()])
    assert (out[0], on_device.numpy()[0]) == (-3, 5)


def test_variables_are_arrays(device):
    body = "ld.const.u32 %r0, [step]; red.global.add.u32 [total], %r0;"
    module = device.load(kernel(body, "", ".const .u32 step = 1; .global .align 4 .b8 total[8];"))
    module.variable("step").set(5)
    module["k"][1, 3](0)
    assert module.variable("total", np.uint32).numpy().tolist() == [15, 0]
    with pytest.raises(KeyError, match="`step`, `total`"):
        module.variable("sum")


def test_textures_by_object_and_by_reference(device):
    sample = "tex.1d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [?, {0f3F800000}]; st.global.b32 [%at], %r0;"
    texture = device.texture(np.array([2, 4], np.float32), filter="linear")
    by_object = device.load(kernel("ld.param.u64 %d, [t];" + sample.replace("?", "%d"), ", .param .u64 t"))
    by_reference = device.load(kernel(sample.replace("?", "image"), "", ".global .texref image;"))
    by_reference.bind("image", texture)
    for module, others in ((by_object, [texture]), (by_reference, [])):
        out = np.zeros(1, np.float32)
        assert ptxvk.compare(module["k"][1, 1], out, *others) == []
        module["k"][1, 1](out, *others)
        assert out[0] == 3
    with pytest.raises(ptxvk.ArgumentError, match="cubic"):
        device.texture(out, filter="cubic")


def test_streams_events_and_times(device):
    array = device.zeros(32, np.uint32)
    bump = device.load(kernel(BUMP))["k"]
    first, second = device.stream(), device.stream()
    start = first.record()
    bump[1, 32, 0, first](array)
    second.wait(first.record())
    bump.configure(1, 32, stream=second)(array)
    end = second.record()
    assert end.seconds_since(start) > 0 and end.done
    assert bump[1, 32].time(array) > 0
    assert array.numpy()[5] == 15


def test_a_module_with_32_bit_addresses(device):
    module = device.load(kernel(BUMP, bits=32))
    array = np.zeros(3, np.uint32)
    module["k"][1, 3](array)
    on_device = module.device.array(array)
    module["k"][1, 3](on_device)
    assert on_device.numpy().tolist() == [0, 2, 4]
    with pytest.raises(ptxvk.ArgumentError, match="`module.device`"):
        module["k"][1, 3](device.array(array))


def test_printf_goes_to_sys_stdout(device, capsys):
    declarations = (
        ".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 a); .global .b8 hi[4] = {104, 105, 10};"
    )
    device.load(kernel("cvta.global.u64 %d, hi; call (%r0), vprintf, (%d, %d);", "", declarations))["k"][1, 1](0)
    device.synchronize()
    assert capsys.readouterr().out == "hi\n"


def test_a_kernel_is_found_by_its_demangled_name(device):
    module = device.load(SAXPY.read_text().replace("entry saxpy", "entry _ZN4blas4axpyIfEEvjT_PS1_S2_"))
    assert module["blas::axpy"].name == module["blas::axpy<float>"].name == module.kernels[0]
    with pytest.raises(KeyError, match="blas::axpy<float>"):
        module["axp"]


def test_a_translation_needs_no_device_and_loads_again(tmp_path):
    translation = ptxvk.translate(SAXPY, block=64)["saxpy"]
    assert translation.spirv[:4] == b"\x03\x02\x23\x07" and translation.description["block"] == [64, 1, 1]
    translation.save(tmp_path / "saxpy.spv")
    launch = ptxvk.Device().load(tmp_path / "saxpy.spv")["saxpy"][1, 64]
    y = np.ones(4, np.float32)
    launch(4, 3.0, y.copy(), y)
    assert y.tolist() == [4] * 4
    with pytest.raises(ptxvk.DeviceError, match="not SPIR-V"):
        ptxvk.Device("reference").load(tmp_path / "saxpy.spv")
