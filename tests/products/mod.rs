//! `wgmma` and `tcgen05`, on the device and on the interpreter. `PTXVK_SEEDS` asks for more of the generated products.

mod checking;
mod factors;
pub mod tensor_memory;
pub mod warpgroup;

use ptxvk_reference::Interpreter;
use ptxvk_reference::forms::Random;
use ptxvk_runtime::Shape;
use ptxvk_translator::Math;

use crate::matrices::generated::seeds;
use crate::support::both::{FORMS, Trial};

const THREADS: usize = 128;
const TILE_BYTES: usize = 22 << 10;
/// Where A and B start in the tile.
const A_START: usize = 0;
const B_START: usize = 16 << 10;
/// Each thread gives so many words.
const RESULTS: usize = 32;
const BLOCK_WORDS: usize = TILE_BYTES / 4 + THREADS * RESULTS;

/// A kernel, with a tile for each block of its one cluster.
pub struct Generated {
    name: String,
    body: String,
    tiles: Vec<Vec<u8>>,
    /// For each block, its threads' results.
    expected: Vec<Vec<u32>>,
}

/// `%v0` and so on, as a vector.
fn registers(count: usize) -> String {
    format!("{{{}}}", Vec::from_iter((0..count).map(|index| format!("%v{index}"))).join(", "))
}

/// The body finds its block's tile at `%origin`, and `gate` expecting one arrival. It leaves its results in `%v`.
fn kernel(body: &str) -> String {
    let clear: String = (0..RESULTS).map(|index| format!("mov.b32 %v{index}, 0; ")).collect();
    let store: String = (0..RESULTS)
        .map(|index| format!("st.global.b32 [%data+{}], %v{index}; ", TILE_BYTES + 4 * index))
        .collect();
    format!(
        ".version 8.8\n.target sm_100a\n.address_size 64
        .visible .entry k(.param .u64 data) {{
            .shared .align 1024 .b8 tile[{TILE_BYTES}]; .shared .b64 gate; .shared .b32 slot;
            .reg .pred %first, %p<3>; .reg .b32 %t, %origin, %cells, %r<5>, %v<{RESULTS}>; .reg .b64 %data, %a, %b, %d<2>;
            mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0; mov.u32 %origin, tile; {clear}
            ld.param.u64 %data, [data]; mad.wide.u32 %data, %ctaid.x, {}, %data;
            @%first mbarrier.init.shared.b64 [gate], 1;
            shl.b32 %r0, %t, 4;
            fill: cvt.u64.u32 %d0, %r0; add.u64 %d0, %data, %d0; ld.global.v4.b32 {{%r1, %r2, %r3, %r4}}, [%d0];
                add.u32 %cells, %origin, %r0; st.shared.v4.b32 [%cells], {{%r1, %r2, %r3, %r4}};
                add.u32 %r0, %r0, {}; setp.lt.u32 %p0, %r0, {TILE_BYTES}; @%p0 bra fill;
            fence.proxy.async; bar.sync 0;
            {body}
            mad.wide.u32 %data, %t, {}, %data; {store}
        }}",
        4 * BLOCK_WORDS,
        16 * THREADS,
        4 * RESULTS,
    )
    .replace("; ", ";\n")
}

impl Generated {
    pub fn trial(&self) -> Trial {
        let words =
            |tile: &Vec<u8>| [bytemuck::pod_collect_to_vec(tile), vec![0; THREADS * RESULTS]].concat();
        let mut trial = Trial::new(&[&kernel(&self.body)], 1, self.tiles.iter().flat_map(words).collect());
        let blocks = self.tiles.len() as u32;
        trial.shape = Shape::linear(blocks, THREADS as u32).with_cluster([blocks, 1, 1]);
        trial
    }

    #[track_caller]
    pub fn check(&self, data: &[u32]) {
        for (rank, (block, expected)) in data.chunks(BLOCK_WORDS).zip(&self.expected).enumerate() {
            for (index, (got, expected)) in block[TILE_BYTES / 4..].iter().zip(expected).enumerate() {
                // A sum of zeros may have either sign under `fast`.
                let is_zero = *expected == 0 && got & !0x8000_8000 == 0;
                let place = (rank, index / RESULTS, index % RESULTS);
                assert!(
                    got == expected || is_zero,
                    "{place:?} is {got:#x}, not {expected:#x}: {}",
                    self.name
                );
            }
        }
    }

    /// The kinds of the checker's findings, and the results.
    fn checked(&self) -> (Vec<ptxvk_reference::check::Kind>, Vec<u32>) {
        let mut machine = Interpreter::new(64);
        machine.checker = Some(Box::default());
        let (data, _) =
            self.trial().interpret_on(&mut machine).unwrap_or_else(|fault| panic!("{fault}: {}", self.name));
        (machine.checker.unwrap().into_findings().iter().map(|finding| finding.kind).collect(), data)
    }

    /// Its factors become any bits, NaNs among them.
    fn scramble(&mut self, random: &mut Random) {
        for tile in &mut self.tiles {
            tile.fill_with(|| random.below(256) as u8);
        }
    }
}

fn check_on_interpreter(generate: fn(u64) -> Generated, count: u64) {
    for generated in seeds(count).map(generate) {
        let (findings, data) = generated.checked();
        generated.check(&data);
        assert_eq!(findings, [], "{}", generated.name);
    }
}

/// Under `fast` against the sums, and under `exact` on any bits against the interpreter.
fn check_on_device(generate: fn(u64) -> Generated, count: u64) {
    for seed in seeds(count) {
        let mut generated = generate(seed);
        let form = FORMS[seed as usize % FORMS.len()];
        if seed / 2 % 2 == 0 {
            let mut trial = generated.trial();
            trial.options.math = Math::Fast;
            generated.check(&trial.run(form).unwrap_or_else(|fault| panic!("{fault}: {}", generated.name)).0);
        } else {
            generated.scramble(&mut Random(seed));
            generated.trial().agreed(&[form], &generated.name).unwrap();
        }
    }
}

#[test]
fn warpgroups_multiply_on_the_interpreter_and_raise_no_alarm() {
    check_on_interpreter(warpgroup::generate, 28);
}

#[test]
fn warpgroups_multiply_on_the_device() {
    check_on_device(warpgroup::generate, 7);
}

#[test]
fn one_thread_multiplies_on_the_interpreter_and_raises_no_alarm() {
    check_on_interpreter(tensor_memory::generate, 28);
}

#[test]
fn one_thread_multiplies_on_the_device() {
    check_on_device(tensor_memory::generate, 7);
}
