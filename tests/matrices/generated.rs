//! Random kernels of products, whose operands come from every kind of place and pass through loops and branches.
//!
//! Floats are small whole numbers, so that any order of addition gives the same bits.

use ptxvk_reference::forms::Random;
use ptxvk_translator::Math;

use super::{bits, encode};
use crate::support::both::{Trial, kernel};

/// The types of factors and of sums.
const FAMILIES: [[&str; 2]; 6] =
    [["f16", "f32"], ["s8", "s32"], ["f16", "f32"], ["f16", "f16"], ["u8", "s32"], ["bf16", "f32"]];
const THREADS: usize = 64;
/// Each warp has so many bytes of factors in the data, a copy of them in shared memory, and as many for its results.
const PART: usize = 4096;
/// More than any device has, so that it moves to global memory.
const TOO_MUCH_SHARED: usize = 72 << 10;
/// The registers that hold sums, and those for each factor.
const SUMS: usize = 16;
const FACTORS: usize = 8;

/// So many, unless `PTXVK_SEEDS` asks for another number.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..std::env::var("PTXVK_SEEDS").map_or(count, |count| count.parse().unwrap())
}

/// Types, arithmetic and the block's shape take turns.
pub fn trial(seed: u64) -> (Trial, String) {
    let [factor, sum] = FAMILIES[seed as usize % FAMILIES.len()];
    let mut generator = Generator { random: Random(seed), factor, sum, labels: 0 };
    let body = generator.body();
    let shared_bytes = if seed % 7 == 6 { TOO_MUCH_SHARED } else { PART * THREADS / 32 };
    let declarations = format!(".shared .align 128 .b8 s[{shared_bytes}];");

    let mut element = || match factor {
        "s8" | "u8" => generator.random.below(256),
        _ => encode(factor, generator.random.below(3) as i64 - 1),
    };
    let word = |_| (0..32).step_by(bits(factor)).fold(0, |word, shift| word | (element() as u32) << shift);
    let mut data: Vec<_> = (0..PART / 4 * THREADS / 32).map(word).collect();
    data.resize(2 * data.len(), 0);

    let mut trial = Trial::new(&[&kernel(&declarations, &body)], THREADS as u32, data);
    trial.options.math = if seed % 5 == 2 { Math::Exact } else { Math::Fast };
    trial.shape.block = if seed % 4 == 3 { [16, 4, 1] } else { [64, 1, 1] };
    (trial, format!("seed {seed}: {body}"))
}

struct Generator {
    random: Random,
    factor: &'static str,
    sum: &'static str,
    labels: usize,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.index(choices.len())]
    }

    fn body(&mut self) -> String {
        let results = PART * THREADS / 32;
        let copy = |offset| {
            format!(
                "ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%own_factors+{offset}];
                st.shared.v4.b32 [%r4+{offset}], {{%r0, %r1, %r2, %r3}};\n"
            )
        };
        let start = format!(
            ".reg .b32 %a<{FACTORS}>, %b<{FACTORS}>, %c<{SUMS}>, %idle<8>, %count<2>, %warp, %tile, %rows;
            .reg .b64 %factors, %own_factors, %results, %generic, %either;
            .reg .pred %is_odd_lane, %is_odd_warp, %is_far; setp.ge.u32 %is_far, %t, 32;
            mov.u32 %warp, %warpid; setp.eq.u32 %is_odd_warp, %warp, 1;
            and.b32 %r0, %t, 1; setp.eq.u32 %is_odd_lane, %r0, 1;
            mad.wide.u32 %factors, %warp, {PART}, %data; add.u64 %results, %factors, {results};
            mad.wide.u32 %own_factors, %lane, 16, %factors;
            mad.lo.u32 %tile, %warp, {PART}, s; mad.lo.u32 %r4, %lane, 16, %tile;
            cvt.u64.u32 %generic, %tile; cvta.shared.u64 %generic, %generic; selp.b64 %either, %generic, %factors, %is_far;
            and.b32 %r0, %t, 15; and.b32 %r1, %t, 16; mad.lo.u32 %rows, %r0, 48, %tile; add.u32 %rows, %rows, %r1;
            {} bar.sync 0;\n",
            String::from_iter((0..PART).step_by(512).map(copy))
        );
        let loads = String::from_iter(["a", "a", "b", "b"].map(|role| self.load(role)));
        let statements = self.statements(0, 6);
        let store = |index| format!("st.global.b32 [%d0+{}], %c{index};\n", PART / 2 + 128 * index);
        let stores = String::from_iter((0..SUMS).map(store));
        format!("{start}{loads}{statements} mad.wide.u32 %d0, %lane, 4, %results; {stores} ret;")
    }

    fn statements(&mut self, depth: usize, count: usize) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        self.labels += 1;
        let label = format!("l{}", self.labels);
        match self.random.index(if depth < 2 { 14 } else { 9 }) {
            0 | 1 => {
                let role = self.pick(&["a", "b"]);
                self.load(role) + &self.products()
            }
            2 | 3 => self.products(),
            4 | 5 => self.wmma(),
            6 => self.elementwise(),
            7 => "add.u32 %rows, %rows, 16;".to_owned(),
            // Other lanes' loads may follow this, or come before it, with no barrier between.
            8 => format!(
                "mad.lo.u32 %r0, %lane, 20, %tile; st.shared.b32 [%r0], %a{};",
                self.random.index(FACTORS)
            ),
            9 if depth == 0 && self.random.index(3) == 0 => "@%is_far ret; bar.sync 0;".to_owned(),
            // `%is_far` is the same in a warp, but that can be proved only if the block's size is known.
            9 | 10 => {
                let guard = self.pick(&["%is_odd_warp", "%is_far"]);
                format!("@{guard} bra {label}; {} {label}:", self.statements(depth + 1, 2))
            }
            _ => format!(
                "mov.u32 %count{depth}, 0; {label}: {} add.u32 %count{depth}, %count{depth}, 1;
                setp.le.u32 %p0, %count{depth}, %warp; @%p0 bra {label};",
                self.statements(depth + 1, 3)
            ),
        }
    }

    /// Some neighbouring registers, the first at a multiple of their number.
    fn registers(&mut self, role: &str, count: usize) -> Vec<String> {
        let first = count * self.random.index(if role == "c" { SUMS } else { FACTORS } / count);
        (first..first + count).map(|index| format!("%{role}{index}")).collect()
    }

    /// Fills four registers of a factor.
    fn load(&mut self, role: &str) -> String {
        let (registers, offset) = (self.registers(role, 4), 16 * self.random.index(8));
        let trans = self.pick(&["", ".trans"]);
        let ldmatrix = |registers: &[String], address: &str, offset: usize| {
            let (count, list) = (registers.len(), registers.join(", "));
            format!("ldmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 {{{list}}}, [{address}+{offset}];")
        };
        match self.random.index(6) {
            0 => format!("ld.global.v4.b32 {{{}}}, [%own_factors+{offset}];", registers.join(", ")),
            1 | 2 => ldmatrix(&registers, "%rows", offset),
            3 => {
                ldmatrix(&registers[..2], "%rows", offset)
                    + &ldmatrix(&registers[2..], "%rows", self.pick(&[offset + 16, 0]))
            }
            4 => format!(
                "and.b32 %r0, %lane, 3; mad.lo.u32 %r1, %lane, 4, %r0; mad.lo.u32 %r0, %r1, 16, %tile; {}",
                ldmatrix(&registers, "%r0", offset)
            ),
            _ => format!("@%is_odd_lane ld.global.v2.b32 {{{}}}, [%own_factors];", registers[..2].join(", ")),
        }
    }

    /// The registers that a lane needs for a matrix.
    fn count(ty: &str, rows: usize, columns: usize) -> usize {
        rows * columns * bits(ty) / 32 / 32
    }

    /// Some that share A.
    fn products(&mut self) -> String {
        let Generator { factor, sum, .. } = *self;
        let [m, k] = match bits(factor) {
            8 => self.pick(&[[16, 32], [16, 32], [16, 16], [8, 16]]),
            _ => self.pick(&[[16, 16], [16, 16], [16, 16], [16, 8]]),
        };
        let left = self.registers("a", Self::count(factor, m, k)).join(", ");
        let sums = self.registers("c", 2 * Self::count(sum, m, 8));
        let rights = self.registers("b", 2 * Self::count(factor, k, 8));
        let product = |(sums, right): (&[String], &[String])| {
            let (sums, right) = (sums.join(", "), right.join(", "));
            format!(
                "mma.sync.aligned.m{m}n8k{k}.row.col.{sum}.{factor}.{factor}.{sum} {{{sums}}}, {{{left}}}, {{{right}}}, {{{sums}}};\n"
            )
        };
        let halves = sums.chunks(sums.len() / 2).zip(rights.chunks(rights.len() / 2));
        halves.cycle().take(self.pick(&[1, 2, 2, 2, 3, 4, 9])).map(product).collect()
    }

    fn wmma(&mut self) -> String {
        let Generator { factor, sum, .. } = *self;
        let [m, n] = self.pick(&[[16, 16], [16, 16], [32, 8], [8, 32]]);
        let (shape, mut text) = (format!("m{m}n{n}k16"), String::new());
        let orders = [(); 3].map(|()| self.pick(&["row", "col"]));
        let [left, right] = [("a", m, orders[0]), ("b", n, orders[1])].map(|(role, lines, order)| {
            let mut registers = self.registers(role, Self::count(factor, lines, 16));
            if factor == "f16" {
                registers.extend((registers.len()..8).map(|index| format!("%idle{index}")));
            }
            let (space, address) = self.pick(&[(".global", "%factors"), (".shared", "%tile"), ("", "%generic"), ("", "%either")]);
            let (list, stride) = (registers.join(", "), self.pick(&[32, 48]));
            text += &format!("wmma.load.{role}.sync.aligned.{order}.{shape}{space}.{factor} {{{list}}}, [{address}+64], {stride};\n");
            list
        });

        let sums = self.registers("c", Self::count(sum, m, n)).join(", ");
        let in_memory = format!("sync.aligned.{}.{shape}.global.{sum}", orders[2]);
        if self.random.index(3) == 0 {
            text += &format!("wmma.load.c.{in_memory} {{{sums}}}, [%results];\n");
        }
        let types =
            if factor == "f16" { format!("{sum}.{sum}") } else { format!("{sum}.{factor}.{factor}.{sum}") };
        text += &format!(
            "wmma.mma.sync.aligned.{}.{}.{shape}.{types} {{{sums}}}, {{{left}}}, {{{right}}}, {{{sums}}};\n",
            orders[0], orders[1]
        );
        if self.random.index(2) == 0 {
            text += &self.elementwise();
        }
        if self.random.index(2) == 0 {
            text += &format!("wmma.store.d.{in_memory} [%results], {{{sums}}};");
        }
        text
    }

    /// The same arithmetic on eight sums. The scale is positive, since the sign of a zero would depend on the device.
    fn scaled(&mut self) -> String {
        let [sums, others] = [(); 2].map(|()| self.registers("c", 8));
        let scale = format!(
            "and.b32 %r0, {}, 1; add.u32 %r0, %r0, 1; cvt.rn.f32.u32 %r0, %r0;",
            self.pick(&["%warp", "%warp", "%lane"])
        );
        let form = self.pick(&[
            "mul.f32 X, X, %r0;",
            "fma.rn.f32 X, %r0, X, Y;",
            "sub.f32 X, X, Y; add.f32 X, X, 0f40000000;",
        ]);
        sums.iter()
            .zip(others)
            .fold(scale, |text, (sum, other)| text + &form.replace('X', sum).replace('Y', &other))
    }

    fn elementwise(&mut self) -> String {
        let [to, from] = [(); 2].map(|()| self.random.index(SUMS));
        let guard = self.pick(&["", "@%is_odd_lane", "@%is_odd_warp"]);
        let ty = if self.sum == "f16" { "f16x2" } else { self.sum };
        match self.random.index(if self.sum == "f32" { 6 } else { 3 }) {
            3.. => self.scaled(),
            0 => format!("{guard} add.{ty} %c{to}, %c{to}, %c{from};"),
            1 => format!("{guard} mov.b32 %c{to}, %c{from};"),
            _ => {
                let word = (0..32)
                    .step_by(bits(self.sum))
                    .fold(0, |word, shift| word | encode(self.sum, 3) << shift);
                self.registers("c", 8).iter().map(|sum| format!("{guard} mov.b32 {sum}, {word};")).collect()
            }
        }
    }
}
