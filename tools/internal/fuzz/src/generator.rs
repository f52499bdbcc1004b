//! Picks statements that suit their place, and makes those that only compute.

use std::sync::LazyLock;

use ptxvk_reference::forms::Random;
use ptxvk_reference::ptx::forms;

use crate::program::{MAILBOXES, Program, Statement};

const DEEPEST: usize = 4;

/// Which threads are sure to reach a place together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Together {
    None,
    /// The lanes that `%n` of this depth names.
    Lanes(usize),
    Warp,
    Block,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub together: Together,
    pub depth: usize,
    /// The number of the innermost loop, if a thread may leave it on its own.
    pub in_loop: Option<u32>,
}

impl Place {
    /// Inside a statement that keeps only these threads together.
    pub fn inside(self, together: Together) -> Place {
        let together = if together < self.together { together } else { self.together };
        Place { together, depth: self.depth + 1, ..self }
    }
}

pub struct Generator {
    pub random: Random,
    pub has_atomics64: bool,
    pub has_exits: bool,
    /// Whether no thread exits early, in the kernel or around a call of the function that is being made.
    pub keeps_all_threads: bool,
    /// Whether every warp has all its lanes to the end.
    pub has_whole_warps: bool,
    is_cluster: bool,
    /// Which threads must call each function together.
    pub functions: Vec<Together>,
    /// How often each kind of statement comes, which differs from one program to the next.
    weights: [u64; 11],
    /// How many mailboxes are in use.
    pub mailboxes: u32,
    labels: u32,
}

pub fn generate(mut random: Random, has_atomics64: bool) -> Program {
    let threads = [1, 7, 32, 32, 48, 64, 96, 160][random.index(8)];
    let (has_exits, padding) = (random.below(3) == 0, if random.below(8) == 0 { 40 << 10 } else { 0 });
    let weights = [12, 3, 4, 2, 8, 2, 3, 1, 4, 2, 2].map(|weight| weight * random.below(3));
    let has_whole_warps = threads % 32 == 0 && !has_exits;
    let is_cluster = random.below(6) == 0;
    let mut g = Generator {
        random,
        has_atomics64,
        has_exits: false,
        keeps_all_threads: !has_exits,
        has_whole_warps,
        is_cluster,
        functions: Vec::new(),
        weights,
        mailboxes: 0,
        labels: 0,
    };
    let mut root = Statement::default();
    for _ in 0..g.random.below(3) {
        let together = g.pick(&[Together::None, Together::Warp, Together::Block]);
        let mut body = g.body(Place { together, depth: 2, in_loop: None });
        if g.one_in(4) {
            body.insert(body.len() / 2, g.recursion());
        }
        root.bodies.push(body);
        g.functions.push(together);
    }
    g.has_exits = has_exits;
    root.bodies.push(g.body(Place { together: Together::Block, depth: 0, in_loop: None }));
    Program { threads, padding, is_cluster, root }
}

impl Generator {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.index(choices.len())].clone()
    }

    pub fn one_in(&mut self, count: u64) -> bool {
        self.random.below(count) == 0
    }

    pub fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    /// A register of the kind `p`, `h`, `r` or `d`.
    pub fn any(&mut self, kind: char) -> String {
        format!("%{kind}{}", self.random.below(4))
    }

    pub fn body(&mut self, place: Place) -> Vec<Statement> {
        let count = match place.depth {
            // A program without flow can afford to be longer.
            0 if self.weights[4] == 0 => 4 + self.random.below(48),
            0 => 4 + self.random.below(8),
            _ => self.random.below(4),
        };
        (0..count).map(|_| self.statement(place)).collect()
    }

    fn statement(&mut self, place: Place) -> Statement {
        if self.is_cluster && self.keeps_all_threads && place.depth == 0 && self.one_in(4) {
            return self.in_cluster(place);
        }
        let lot = self.random.below(1 + self.weights.iter().sum::<u64>());
        let kind = (0..self.weights.len()).find(|&kind| lot < self.weights[..=kind].iter().sum());
        match kind {
            Some(1) => self.constant().into(),
            Some(2) => self.own_access(place).into(),
            Some(3) => self.atomic().into(),
            Some(4) if place.depth < DEEPEST => self.flow(place),
            Some(5) if place.together == Together::Block && self.keeps_all_threads && self.one_in(3) => {
                self.bulk_copy().into()
            }
            Some(5) if place.together == Together::Block => self.barrier().into(),
            Some(6) if place.together != Together::None => self.warp_operation(place).into(),
            Some(7) if !self.functions.is_empty() => self.call(place).into(),
            Some(8) if place.together != Together::None => self.exchange(place).into(),
            Some(9) if place.together != Together::None && place.depth < DEEPEST => self.part_and_meet(place),
            // Only the kernel's outermost statements run once.
            Some(10) if place.depth == 0 && self.mailboxes < MAILBOXES => self.message().into(),
            _ if self.one_in(24) => self.library_call().into(),
            _ if self.one_in(12) => self.carry_chain().into(),
            _ if self.one_in(12) => self.float_run().into(),
            _ if self.one_in(6) => self.with_constant_control().into(),
            _ if self.one_in(3) => (self.special_values() + &self.arithmetic()).into(),
            _ => self.arithmetic().into(),
        }
    }

    /// Constants, and narrow values in wide registers, give the folding rules something to do.
    fn constant(&mut self) -> String {
        let (kind, bits) = self.pick(&[('h', 16), ('r', 32), ('r', 32), ('d', 64)]);
        let (to, from, value) = (self.any(kind), self.any(kind), self.random.integer(bits));
        match self.pick(&["mov", "mov", "and", "or", "add", "mul.lo", "shl", "shr", "rem", "min"]) {
            "mov" => format!("mov.b{bits} {to}, {value};"),
            logic @ ("and" | "or") => format!("{logic}.b{bits} {to}, {from}, {value};"),
            "shl" => format!("shl.b{bits} {to}, {from}, {};", value % 70),
            "shr" => format!("shr.{}{bits} {to}, {from}, {};", self.pick(&['s', 'u']), value % 70),
            other => format!("{other}.{}{bits} {to}, {from}, {value};", self.pick(&['s', 'u'])),
        }
    }

    /// Makes a register of each width a constant that tempts a driver to fold, as a float or as an integer.
    fn special_values(&mut self) -> String {
        let (number, choice) = (self.random.below(4), self.random.index(8));
        let special = |(kind, bits, one, infinity): (char, u32, u64, u64)| {
            let sign = 1 << (bits - 1);
            let value = [0, 0, 1, sign, one, sign | one, infinity, sign | (sign - 1)][choice];
            format!("mov.b{bits} %{kind}{number}, {value}; ")
        };
        [('h', 16, 0x3c00, 0x7c00), ('r', 32, 127 << 23, 255 << 23), ('d', 64, 1023 << 52, 2047 << 52)]
            .map(special)
            .concat()
    }

    /// Sums and products in a row share their tests for subnormals. The operands are made small, and some will fuse.
    fn float_run(&mut self) -> String {
        let (exponent, flush) = (self.pick(&[0, 20, 60, 84, 124]) << 23, self.pick(&["", "", ".ftz"]));
        let mut text = String::new();
        for index in 0..3 {
            text += &format!(
                "and.b32 %a{index}, {}, 0x83c00003; add.u32 %a{index}, %a{index}, {exponent}; ",
                self.any('r')
            );
        }
        for _ in 0..2 + self.random.below(4) {
            let [to, x, y, z] = [(); 4].map(|()| format!("%a{}", self.random.below(3)));
            text += &match self.pick(&["add", "sub", "mul", "add.rn", "mul.rn", "fma.rn"]) {
                "fma.rn" => format!("fma.rn{flush}.f32 {to}, {x}, {y}, {z}; "),
                other => format!("{other}{flush}.f32 {to}, {x}, {y}; "),
            };
        }
        text + "lop3.b32 %a0, %a0, %a1, %a2, 0x96; mad.lo.u32 %sum, %sum, 33, %a0;"
    }

    /// Sums, differences and products of both widths that hand one flag along.
    fn carry_chain(&mut self) -> String {
        let length = 2 + self.random.below(4);
        let mut text = String::new();
        for link in 0..length {
            let (kind, bits) = self.pick(&[('r', 32), ('r', 32), ('d', 64)]);
            let [to, x, y, z] = [(); 4].map(|()| self.any(kind));
            let takes = if link == 0 { "" } else { "c" };
            let gives = if link == 0 || !self.one_in(4) { ".cc" } else { "" };
            let ty = format!("{}{bits}", self.pick(&['u', 's']));
            text += &match self.pick(&["add", "add", "sub", "sub", "lo", "hi"]) {
                half @ ("lo" | "hi") => format!("mad{takes}.{half}{gives}.{ty} {to}, {x}, {y}, {z}; "),
                other => format!("{other}{takes}{gives}.{ty} {to}, {x}, {y}; "),
            };
        }
        text + self.pick(&["addc", "subc"]) + ".u32 %a0, 5, 2; mad.lo.u32 %sum, %sum, 33, %a0;"
    }

    fn arithmetic(&mut self) -> String {
        static FORMS: LazyLock<(Vec<String>, Vec<String>)> = LazyLock::new(|| {
            forms::all()
                .into_iter()
                .partition(|form| form.contains("f16") || form.contains(".f32") || form.contains(".f64"))
        });
        let pool = if self.one_in(3) { &FORMS.0 } else { &FORMS.1 };
        let form = self.pick(pool);
        // Results 0 and 4 stay apart.
        let first = self.random.below(4);
        let numbers =
            [first, self.random.below(4), self.random.below(4), self.random.below(4), (first + 1) % 4];
        let mut pieces = form.split('%');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            text += &format!(
                "%{}{}{}",
                &piece[..1],
                numbers[usize::from(piece.as_bytes()[1] - b'0')],
                &piece[2..]
            );
        }
        let guard = if self.one_in(8) && !form.contains(';') {
            format!("@{} ", self.any('p'))
        } else {
            String::new()
        };
        let kept = match ['r', 'h', 'p'].into_iter().find(|kind| form.contains(&format!("%{kind}0"))) {
            Some('r') => format!("mov.b32 %a0, %r{first};"),
            Some('h') => format!("cvt.u32.u16 %a0, %h{first};"),
            Some(_) => format!("selp.u32 %a0, 1, 2, %p{first};"),
            None => format!("mov.b64 {{%a0, %a1}}, %d{first}; xor.b32 %a0, %a0, %a1;"),
        };
        format!("{guard}{text}; {kept} mad.lo.u32 %sum, %sum, 33, %a0;")
    }
}
