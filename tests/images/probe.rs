//! Runs one texture instruction on many operands, on the interpreter and on the device.

use ptxvk_translator::description::ThreadForm::Direct;
use ptxvk_translator::texture::Descriptor;

use crate::support::both::{Trial, kernel};

/// A thread has its operands in `%r0` to `%r11`, and leaves its results in `%r12` to `%r15`.
const OPERANDS: usize = 12;
const THREAD_WORDS: usize = 16;

/// The texels come first in the data, and then the words of each thread.
const TEXEL_WORDS: usize = 4096;

pub const RESULTS: &str = "{%r12, %r13, %r14, %r15}";

pub fn text(instruction: &str) -> String {
    let start = 4 * TEXEL_WORDS;
    let body = format!(
        "mad.wide.u32 %d0, %t, 64, %data; add.u64 %d0, %d0, {start};
        ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%d0];
        ld.global.v4.b32 {{%r4, %r5, %r6, %r7}}, [%d0+16];
        ld.global.v4.b32 {{%r8, %r9, %r10, %r11}}, [%d0+32];
        {instruction}
        st.global.v4.b32 [%d0+48], {RESULTS}; ret;"
    );
    kernel(".global .texref image;", &body)
}

pub struct Probe {
    trial: Trial,
    instruction: String,
}

impl Probe {
    pub fn new(instruction: &str) -> Probe {
        Probe { trial: Trial::new(&[&text(instruction)], 1, Vec::new()), instruction: instruction.to_owned() }
    }

    /// Each thread's results, on which the device and the interpreter must agree to the bit.
    #[track_caller]
    pub fn words(&self, image: Descriptor, texels: &[u32], threads: &[Vec<u32>]) -> Vec<[u32; 4]> {
        let mut trial = self.trial.clone();
        trial.image = Some(image);
        trial.shape.block[0] = threads.len() as u32;
        trial.data = vec![0; TEXEL_WORDS + THREAD_WORDS * threads.len()];
        trial.data[..texels.len()].copy_from_slice(texels);
        for (words, operands) in trial.data[TEXEL_WORDS..].chunks_mut(THREAD_WORDS).zip(threads) {
            words[..operands.len()].copy_from_slice(operands);
        }
        let (data, _) = trial.agreed(&[Direct], &format!("{} {image:?}", self.instruction)).unwrap();
        data[TEXEL_WORDS..].chunks(THREAD_WORDS).map(|words| words[OPERANDS..].try_into().unwrap()).collect()
    }

    /// The first result of each thread, where all is f32.
    #[track_caller]
    pub fn reds(&self, image: Descriptor, texels: &[f32], threads: &[&[f32]]) -> Vec<f32> {
        let threads: Vec<_> = threads.iter().map(|operands| bits(operands)).collect();
        let results = self.words(image, &bits(texels), &threads);
        results.into_iter().map(|channels| f32::from_bits(channels[0])).collect()
    }
}

pub fn bits(floats: &[f32]) -> Vec<u32> {
    floats.iter().map(|float| float.to_bits()).collect()
}

/// 0, 1, 2 and so on.
pub fn counting(count: u16) -> Vec<f32> {
    (0..count).map(f32::from).collect()
}
