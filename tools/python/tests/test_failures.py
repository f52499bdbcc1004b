"""Errors are exceptions, and nothing that a kernel does keeps Python from going on."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from conftest import BUMP, ENDLESS, SAXPY, kernel

import ptxvk

X = np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((4, 1.0, X), "takes 4 arguments"),
        ((4.5, 1.0, X, X), "argument 1 .* is a float"),
        ((1 << 32, 1.0, X, X), "does not fit in u32"),
        ((1 << 70, 1.0, X, X), "more than 64 bits"),
        ((4, X, X, X), "argument 2 .* an address"),
        ((X, 1.0, X, X), "argument 1 .* an address"),
        ((4, 1.0, [1, 2], X), "`list` is no number"),
        ((4, 1.0, None, X), "`NoneType` is no number"),
        ((4, 1.0, np.array([None]), X), "cannot hold"),
        ((4, 1.0, b"abc", X), "3 bytes"),
        ((4, 1.0, {0: 1}, X), "no size"),
        ((4, 1.0, {4: X}, X), "do not fit"),
    ],
)
def test_wrong_arguments(device, arguments, cause):
    with pytest.raises(TypeError, match=cause):
        device.load(SAXPY)["saxpy"][1, 4](*arguments)


@pytest.mark.parametrize("configuration", [4, (4,), (0, 1), (1, -1), (1, 2.0), (1, (1, 1, 1, 1)), (1, 2048)])
def test_wrong_shapes(device, configuration):
    with pytest.raises(ptxvk.ArgumentError):
        device.load(SAXPY)["saxpy"][configuration](4, 1.0, X, X)


def test_wrong_devices_and_sources():
    with pytest.raises(ptxvk.Error, match="no device"):
        ptxvk.Device("voodoo")
    with pytest.raises(ValueError, match="`exact` or `fast`"):
        ptxvk.Device(math="quick")
    with pytest.raises(FileNotFoundError):
        ptxvk.translate(Path("missing.ptx"))


def test_errors_and_faults_have_their_line(device):
    with pytest.raises(ptxvk.PtxError, match="frobnicate") as error:
        device.load(kernel("frobnicate;"))["k"]
    with pytest.raises(ptxvk.Fault, match="trap") as fault:
        device.load(kernel("trap;"))["k"][1, 1](X)
    assert (error.value.line, fault.value.line) == (9, 9)

    device.load(kernel("trap;"))["k"][1, 1](0)
    with pytest.raises(ptxvk.Fault):
        device.synchronize()
    assert device.array([1, 2]).numpy().tolist() == [1, 2]


def test_too_much_memory_is_a_memory_error(device):
    with pytest.raises(MemoryError):
        device.zeros(1 << 50, np.uint8)


def test_missing_shared_memory_is_a_warning(device):
    module = device.load(kernel("mov.u32 %r0, dynamic;", "", ".extern .shared .b32 dynamic[];"))
    with pytest.warns(UserWarning, match="no `shared` bytes"):
        module["k"][1, 1](X)


def test_a_wild_access_on_the_interpreter_is_a_fault():
    device = ptxvk.Device("reference")
    device.load(kernel(BUMP))["k"][1, 1](1 << 40)
    with pytest.raises(ptxvk.Fault, match="out of bounds"):
        device.synchronize()


def test_a_wild_access_on_a_gpu_leaves_python_running():
    script = f"""
import ptxvk
device = ptxvk.Device()
try:
    device.load({kernel(BUMP)!r})["k"][1, 1](1 << 40)
    device.synchronize()
except ptxvk.DeviceError as error:
    print(error)
"""
    # Debian 12's validation layer refuses this device.
    environment = {**os.environ, "VK_INSTANCE_LAYERS": ""}
    command = ["ptxvk-simulate", "nvidia", sys.executable, "-c", script]
    assert "the device is lost" in subprocess.check_output(command, env=environment, text=True)


def test_other_threads_run_during_a_wait_and_ctrl_c_ends_it():
    device = ptxvk.Device("reference")
    counts = device.zeros(1, np.uint32)
    device.load(kernel(ENDLESS))["k"][1, 1](counts)
    # A background job starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        device.synchronize()
    assert counts.numpy()[0] > 0


def test_the_extension_does_not_pass_for_the_cuda_driver():
    with pytest.raises(OSError):
        ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    assert not hasattr(ctypes.CDLL(ptxvk._native.__file__), "cuInit")
