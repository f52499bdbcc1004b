//! Branches, loops, arbitrary graphs and calls. Each loop has a counter, so all of them end.

use crate::generator::{Generator, Place, Together};
use crate::program::{PARAMETERS, Statement};

impl Generator {
    pub fn flow(&mut self, place: Place) -> Statement {
        let together = self.pick(&[Together::None, Together::None, Together::Warp, Together::Block]);
        match self.random.below(10) {
            0..3 => self.choice(place, together),
            3..5 => self.counted_loop(place, together),
            5..7 => self.guarded_loop(place, together),
            7 => self.graph(place, together),
            _ => self.escape(place, together).into(),
        }
    }

    /// Leaves in `%a0` a number below 4 that is the same in these threads. Sometimes no analysis can tell.
    fn number(&mut self, together: Together) -> String {
        let source = match together {
            Together::Block if self.one_in(6) => {
                format!(
                    "xor.b32 %a0, %seed, {0}; sub.u32 %a0, %a0, {0}; or.b32 %a0, %a0, -1; add.u32 %a0, %a0, %ctaid.x;",
                    self.any('r')
                )
            }
            Together::Block => format!("mad.lo.u32 %a0, %ctaid.x, {}, %ntid.x;", self.random.below(4)),
            Together::Warp => self.pick(&["shr.u32 %a0, %t, 5;", "div.u32 %a0, %t, 32;"]).to_owned(),
            _ if self.one_in(3) => format!("shr.u32 %a0, %t, {};", self.random.below(5)),
            _ => format!("xor.b32 %a0, {}, %sum; add.u32 %a0, %a0, %t;", self.any('r')),
        };
        format!("{source} add.u32 %a0, %a0, {}; and.b32 %a0, %a0, 3;", self.random.below(4))
    }

    /// Sets `%c0`.
    fn condition(&mut self, together: Together) -> String {
        let comparison = self.pick(&["eq.u32 %c0, %a0, 1", "lt.u32 %c0, %a0, 2", "ne.u32 %c0, %a0, 0"]);
        format!("{} setp.{comparison};", self.number(together))
    }

    pub fn choice(&mut self, place: Place, mut together: Together) -> Statement {
        let (label, mut text) = (self.label(), self.condition(together));
        if together == Together::None && place.together != Together::None && self.one_in(2) {
            // Each side gets the mask of its own lanes.
            let (mask, depth) = (self.mask(place), place.depth);
            text += &format!(
                " vote.sync.ballot.b32 %a1, %c0, {mask}; vote.sync.ballot.b32 %a2, !%c0, {mask}; selp.b32 %n{depth}, %a1, %a2, %c0;"
            );
            together = Together::Lanes(depth);
        }
        let inner = match together {
            Together::Lanes(_) => Place { together, depth: place.depth + 1, ..place },
            _ => place.inside(together),
        };
        Statement {
            text: format!(
                "{text} @%c0 bra else{label};\n?    bra end{label}; else{label}:\n?    end{label}:"
            ),
            bodies: vec![self.body(inner), self.body(inner)],
        }
    }

    pub fn counted_loop(&mut self, place: Place, together: Together) -> Statement {
        let (label, counter, inner) = (self.label(), format!("%n{}", place.depth), place.inside(together));
        let start = self.pick(&[0, 0, 5, u32::MAX - 1, i32::MAX as u32]);
        let limit = if self.one_in(3) { "mov.u32 %a0, 2;".to_owned() } else { self.number(together) };
        let last = format!("%n{}", 8 + place.depth);
        let head = format!("{limit} add.u32 {last}, %a0, {start}; mov.u32 {counter}, {start}; again{label}:");
        let (test, step) =
            (format!("setp.eq.u32 %c0, {counter}, {last};"), format!("add.u32 {counter}, {counter}, 1;"));
        let text = if self.one_in(2) {
            format!(
                "{head} {test} @%c0 bra end{label};\n?    next{label}: {step} bra again{label}; end{label}:"
            )
        } else {
            format!("{head}\n?    next{label}: {test} {step} @!%c0 bra again{label}; end{label}:")
        };
        let in_loop = (inner.together == Together::None).then_some(label);
        let in_loop = if self.one_in(3) { place.in_loop.or(in_loop) } else { in_loop };
        Statement { text, bodies: vec![self.body(Place { in_loop, ..inner })] }
    }

    /// A loop as compilers write it, with a guard before and a test after. The two agree, or nearly.
    fn guarded_loop(&mut self, place: Place, together: Together) -> Statement {
        let (label, inner) = (self.label(), place.inside(together));
        let (counter, limit) = (format!("%n{}", place.depth), format!("%n{}", 8 + place.depth));
        let (start, step, goes_on) = self.pick(&[
            ("0", 1, "lt.s32 %c0, I, N"),
            ("0", 1, "ne.s32 %c0, I, N"),
            ("0", 2, "lt.s32 %c0, I, N"),
            ("1", 1, "le.s32 %c0, I, N"),
            ("N", -1, "ne.s32 %c0, I, 0"),
            ("N", -1, "gt.s32 %c0, I, 0"),
        ]);
        // Each lets no limit below 1 through.
        let skips = self.pick(&[
            "setp.lt.s32 %c0, N, 1;",
            "setp.le.s32 %c0, N, 0;",
            "setp.lt.s32 %c0, N, 2;",
            "sub.u32 %a0, N, 1; setp.gt.u32 %c0, %a0, 0x7ffffffe;",
            "sub.u32 %a0, N, 1; setp.gt.u32 %c0, %a0, 0;",
        ]);
        let text = format!(
            "sub.u32 N, %a0, 1; {skips} @%c0 bra end{label}; mov.u32 I, {start}; again{label}:\n?    \
             next{label}: add.u32 I, I, {step}; mad.lo.u32 %sum, %sum, 33, I; setp.{goes_on}; @%c0 bra again{label}; \
             end{label}:"
        );
        let text = self.number(together) + " " + &text.replace('I', &counter).replace('N', &limit);
        let in_loop = (inner.together == Together::None).then_some(label);
        Statement { text, bodies: vec![self.body(Place { in_loop, ..inner })] }
    }

    /// Blocks that jump to one another at random, until their fuel is used up.
    fn graph(&mut self, place: Place, together: Together) -> Statement {
        let (label, fuel, count) = (self.label(), format!("%n{}", place.depth), 2 + self.random.below(3));
        let (mut text, mut bodies) = (format!("mov.u32 {fuel}, 4;"), Vec::new());
        for block in 0..=count {
            let targets = [(); 4].map(|()| format!("block{label}_{}", self.random.below(count)));
            let number = format!("{} add.u32 %a0, %a0, {fuel}; and.b32 %a0, %a0, 3;", self.number(together));
            text += &if self.one_in(4) {
                format!(
                    " list{label}_{block}: .branchtargets {}; {number} brx.idx %a0, list{label}_{block};",
                    targets.join(", ")
                )
            } else {
                format!(" {number} setp.lt.u32 %c0, %a0, 2; @%c0 bra {}; bra {};", targets[0], targets[1])
            };
            if block < count {
                text += &format!(
                    "\n    block{label}_{block}:\n?    sub.u32 {fuel}, {fuel}, 1; setp.eq.u32 %c0, {fuel}, 0; @%c0 bra end{label};"
                );
                bodies.push(self.body(Place { depth: place.depth + 2, ..place.inside(together) }));
            }
        }
        Statement { text: format!("{text} end{label}:"), bodies }
    }

    fn escape(&mut self, place: Place, together: Together) -> String {
        let condition = self.condition(together);
        match place.in_loop {
            Some(label) if self.one_in(2) => {
                format!("{condition} @%c0 bra {}{label};", self.pick(&["end", "next"]))
            }
            _ if self.has_exits => {
                format!("{condition} @%c0 {};", self.pick(&["bra finish", "bra finish", "exit"]))
            }
            _ => format!("{condition} mov.pred {}, %c0;", self.any('p')),
        }
    }

    pub fn call(&mut self, place: Place) -> String {
        let fitting: Vec<_> =
            (0..self.functions.len()).filter(|&index| self.functions[index] <= place.together).collect();
        if fitting.is_empty() {
            return String::new();
        }
        let ([first, second], result) = ([self.pick(&fitting), self.pick(&fitting)], self.any('r'));
        let arguments = format!("(%data, {}, 2)", self.any('r'));
        if self.one_in(3) && [first, second].iter().all(|&index| self.functions[index] == Together::None) {
            let (label, which) = (self.label(), self.any('p'));
            return format!(
                "mov.u64 %q0, f{first}; mov.u64 %q1, f{second}; selp.b64 %q0, %q0, %q1, {which}; \
                 type{label}: .callprototype (.reg .b32 _) _{PARAMETERS}; call ({result}), %q0, {arguments}, type{label};"
            );
        }
        format!("call ({result}), f{first}, {arguments};")
    }

    /// A call of the function that is being made.
    pub fn recursion(&mut self) -> Statement {
        let (own, result, seed) = (self.functions.len(), self.any('r'), self.any('r'));
        format!("setp.ne.u32 %c0, %depth, 0; sub.u32 %a0, %depth, 1; @%c0 call ({result}), f{own}, (%data, {seed}, %a0);").into()
    }
}
