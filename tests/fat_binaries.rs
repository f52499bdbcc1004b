//! PTX is found in fat binaries, and in the programs that embed them.

use std::process::Command;

use crate::support::folder::{Folder, HEADER, STORE};
use crate::support::succeed;

pub const PTX: u64 = 1;
pub const CUBIN: u64 = 2;
const LZ4: u64 = 0x2000;
pub const ZSTD: u64 = 0x8000;

pub fn entry(kind: u64, architecture: u64, packing: u64, kernel: &str) -> Vec<u8> {
    let text = format!("{HEADER}{}\0", STORE.replace("store", kernel)).into_bytes();
    let mut payload = match packing {
        LZ4 => lz4_flex::block::compress(&text),
        ZSTD => ruzstd::encoding::compress_to_vec(&text[..], ruzstd::encoding::CompressionLevel::Fastest),
        _ => text.clone(),
    };
    let packed = payload.len();
    payload.resize(packed.next_multiple_of(8), 0);
    let header = [
        kind | 64 << 32,
        payload.len() as u64,
        packed as u64,
        architecture << 32,
        0,
        packing,
        0,
        text.len() as u64,
    ];
    [bytemuck::cast_slice(&header), &payload[..]].concat()
}

pub fn fat_binary(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [bytemuck::cast_slice(&[0x0010_0001_ba55_ed50, entries.len() as u64]), &entries[..]].concat()
}

#[test]
fn the_latest_ptx_up_to_sm_89_is_chosen_however_it_is_packed() {
    for packing in [0, LZ4, ZSTD] {
        let folder = Folder::with("");
        let kinds = [(CUBIN, 80, "cubin"), (PTX, 52, "old"), (PTX, 75, "best"), (PTX, 90, "new")];
        folder.write("k.fatbin", fat_binary(&kinds.map(|(kind, sm, name)| entry(kind, sm, packing, name))));
        folder.report("translate k.fatbin -o out", 0);
        assert_eq!(folder.list("out"), ["best.json", "best.spv"]);
    }
}

#[test]
fn a_library_gives_the_kernels_of_each_of_its_modules() {
    let folder = Folder::with("");
    let binaries = ["first", "second"].map(|name| fat_binary(&[entry(PTX, 80, LZ4, name)]));
    folder.write("k.fatbin", binaries.join(&[0; 8][..]));
    folder.write("k.s", ".section .nv_fatbin, \"a\"\n.incbin \"k.fatbin\"\n.section .note.GNU-stack, \"\"\n");
    succeed(Command::new("cc").current_dir(&folder.0).args(["-shared", "k.s", "-o", "k.so"]));
    assert_eq!(folder.report("inspect k.so", 0)["kernels"][1]["name"], "second");
    folder.report("translate k.so -o out", 0);
    assert_eq!(folder.list("out").len(), 4);
}

#[test]
fn what_holds_no_usable_ptx_is_refused_with_the_cause() {
    let (folder, whole) = (Folder::with(""), fat_binary(&[entry(PTX, 80, LZ4, "k")]));
    let mut bomb = whole.clone();
    bomb[16 + 56 + 5] = 1;
    let cubin = fat_binary(&[entry(CUBIN, 80, 0, "k")]);
    for (file, cause) in [(&whole[..100], "cut off"), (&bomb, "256 MiB"), (&cubin, "build it with PTX")] {
        folder.write("k.fatbin", file);
        folder.fails("translate k.fatbin -o out", 2, cause);
    }
    folder.fails("inspect /bin/sh", 2, "no CUDA code");
}
