"""`check`, `compare`, and launches as files."""

import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import BUMP, SAXPY, kernel

import ptxvk

REFERENCE = ptxvk.Device("reference")


def test_a_sound_kernel_has_no_findings_and_changes_nothing(device):
    x, y = np.arange(100, dtype=np.float32), device.array(np.ones(100, np.float32))
    launch = device.load(SAXPY)["saxpy"][1, 128]
    assert ptxvk.check(launch, 100, 2.0, x, y) + ptxvk.compare(launch, 100, 2.0, x, y) == []
    assert y.numpy().sum() == 100


def test_a_race_is_found_at_its_line_and_can_be_accepted(tmp_path):
    path = tmp_path / "racy.ptx"
    path.write_text(kernel("st.global.u32 [%data], %t;"))
    launch, data = REFERENCE.load(path)["k"][1, 64], np.zeros(1, np.uint32)
    [finding] = ptxvk.check(launch, data)
    assert (finding.kind, finding.places[0].file, finding.places[0].line) == ("race", str(path), 9)
    assert "racy.ptx:9" in repr(finding)
    assert ptxvk.check(launch, data, accept=["race@9"]) == []
    with pytest.raises(ptxvk.Error, match="cannot accept"):
        ptxvk.check(launch, data, accept=["everything"])


def test_a_difference_is_found_unless_it_is_tolerated():
    remainder = "ld.global.f32 %r0, [%at]; mul.rn.f32 %r1, %r0, %r0; neg.f32 %r1, %r1;"
    launch = REFERENCE.load(kernel(remainder + "fma.rn.f32 %r0, %r0, %r0, %r1; st.global.f32 [%at], %r0;"))["k"][1, 64]
    data = (0x24123400 + np.arange(64, dtype=np.uint32)).view(np.float32)
    differs, first = ptxvk.compare(launch, data, math="fast", locate=True)
    assert (differs.kind, first.kind, first.places[0].line) == ("differs", "first_difference", 9)
    assert differs.device in ptxvk.devices().values() and "argument1" in differs.message
    assert ptxvk.compare(launch, data, math="fast", atol=1e-30) == []


def test_a_crash_of_the_driver_is_a_finding():
    findings = ptxvk.compare(REFERENCE.load(kernel(BUMP))["k"][1, 2], 1 << 46)
    assert {finding.kind for finding in findings} == {"failed"} and len(findings) > 1


def test_a_saved_launch_runs_by_the_command_with_its_variables(tmp_path):
    body = "ld.const.u32 %r0, [step]; ld.param.u32 %r1, [s+4]; add.u32 %r0, %r0, %r1; red.global.add.u32 [%at], %r0;"
    module = REFERENCE.load(kernel(body, ", .param .align 4 .b8 s[8]", ".const .u32 step;"))
    module.variable("step").set(20)
    arguments = np.array([[1, 2], [3, 4]], np.uint32).T, {4: np.uint32(300)}
    path = module["k"][1, 4].save(tmp_path / "one.toml", *arguments)
    with pytest.raises(FileExistsError):
        module["k"][1, 4].save(path, *arguments)

    command = [sys.executable, "-m", "ptxvk", "run", path, "--save", tmp_path, "--json"]
    assert json.loads(subprocess.check_output(command))["status"] == 0
    assert np.load(tmp_path / "argument1.npy").tolist() == [[321, 323], [322, 324]]


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24, dtype=">u2").reshape(2, 3, 4).T,
        np.arange(6).reshape(2, 3).T.astype(np.complex64) * 1j,
        np.arange(3, dtype=">c16"),
        np.array([(1, [2, 3])], [("a", "u1"), ("b", "f4", (2,))]),
        np.array(["2026-01-01"], "M8[D]"),
        np.array([b"ab"], "V2"),
    ],
)
def test_the_command_reads_what_numpy_saves(tmp_path, array):
    (tmp_path / "k.ptx").write_text(kernel("ret;"))
    np.save(tmp_path / "x.npy", array)
    words = "ptxvk run k.ptx --device reference --grid 1 --block 1 x.npy --save out"
    subprocess.run(words.split(), cwd=tmp_path, check=True)
    saved = np.load(tmp_path / "out/x.npy")
    assert saved.tobytes() == array.astype(array.dtype.newbyteorder("<")).tobytes()
    assert array.dtype.kind != "c" or np.array_equal(saved, array)


def test_a_variable_that_holds_an_address_is_checked_with_its_other_words():
    body = "ld.global.u64 %at, [table]; ld.global.u64 %d, [table + 8]; add.u64 %at, %at, %d; st.global.u32 [%at], 1;"
    module = REFERENCE.load(kernel(body, "", ".global .u32 word; .global .u64 table[2] = {word, 0};"))
    assert ptxvk.check(module["k"][1, 1], 0) == []
    table = module.variable("table", np.uint64)
    table.set([table.numpy()[0], 1 << 20])
    assert [finding.kind for finding in ptxvk.check(module["k"][1, 1], 0)] == ["out_of_bounds"]
