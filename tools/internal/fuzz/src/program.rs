//! A generated module, as a tree from which any statement can be taken without making a race.
//! Only lockstep orders some of the accesses within a warp.

use crate::library;

/// Words that the whole grid updates by atomics. They start the buffer.
pub const COUNTER_WORDS: u32 = 8;
/// Words of the buffer for each thread: four of its own memory, and a digest of its registers.
pub const THREAD_WORDS: u32 = 8;
pub const BLOCKS: u32 = 2;
/// After those come the mailboxes. Each has a slot for each thread index: a word from each block, a counter of
/// arrivals, and what the last to arrive makes of the words.
pub const MAILBOXES: u32 = 2;
pub const SLOT_WORDS: u32 = BLOCKS + 2;

pub const CLUSTER_SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

/// PTX in which each `?` stands for the next body.
#[derive(Clone, Default)]
pub struct Statement {
    pub text: String,
    pub bodies: Vec<Vec<Statement>>,
}

impl From<String> for Statement {
    fn from(text: String) -> Statement {
        Statement { text, bodies: Vec::new() }
    }
}

#[derive(Clone)]
pub struct Program {
    pub threads: u32,
    /// Shared memory that is declared and not used, so that some devices have no room.
    pub padding: u32,
    /// Whether the blocks are one cluster, whose barrier they start with.
    pub is_cluster: bool,
    /// Its bodies are the functions `f0`, `f1` and so on, and then the kernel.
    pub root: Statement,
}

/// Statements work on `%p0`, `%h0`, `%r0` and `%d0` to 3. `%a`, `%q` and `%c` do not outlive a statement's own text,
/// and `%n` belongs to the statement at that depth. `%global`, `%shared` and `%local` are 16 bytes of the thread's own.
const PROLOGUE: &str = "
    .reg .pred %p<4>, %c<2>; .reg .b16 %h<4>; .reg .b32 %r<4>, %a<4>, %n<16>, %t, %sum;
    .reg .b64 %d<4>, %q<2>, %global, %shared, %local;
    .local .align 16 .b32 own[4];
    mov.u32 %t, %tid.x; mad.lo.u32 %a0, %ctaid.x, %ntid.x, %t;
    mad.wide.u32 %global, %a0, 32, %data; add.u64 %global, %global, 32;
    mov.u64 %shared, tile; mad.wide.u32 %shared, %t, 16, %shared; mov.u64 %local, own;
    mad.lo.u32 %r0, %a0, 0x9e3779b9, %seed; mul.lo.u32 %r1, %r0, %r0; shr.u32 %r2, %r1, 27; xor.b32 %r3, %r0, %r1;
    mul.wide.u32 %d0, %r0, %r1; cvt.s64.s32 %d1, %r3; cvt.rn.f64.s32 %d2, %r1; mov.b64 %d3, {%r2, %r0};
    mov.b32 {%h0, %h1}, %r1; mov.b32 {%h2, %h3}, %r3; mov.u32 %sum, 0;
    setp.lt.s32 %p0, %r0, 0; setp.lt.s32 %p1, %r1, 0; setp.lt.u32 %p2, %r2, 4; setp.lt.u32 %p3, %t, 20;
    st.local.v4.b32 [own], {%r0, %r1, %r2, %r3};";

const DIGEST: &str = "
finish:
    mad.lo.u32 %r0, %r0, 69069, %r1; mad.lo.u32 %r2, %r2, 69069, %r3; mad.lo.u32 %r0, %r2, 33, %r0;
    mad.lo.u64 %d0, %d0, 69069, %d1; mad.lo.u64 %d2, %d2, 69069, %d3; mad.lo.u64 %d0, %d2, 33, %d0;";

pub const PARAMETERS: &str = "(.reg .b64 %data, .reg .b32 %seed, .reg .b32 %depth)";

impl Program {
    pub fn words(&self) -> usize {
        (COUNTER_WORDS + self.threads * (BLOCKS * THREAD_WORDS + MAILBOXES * SLOT_WORDS)) as usize
    }

    pub fn ptx(&self) -> String {
        let functions: String = (0..self.root.bodies.len() - 1)
            .map(|index| {
                format!(
                    ".func (.reg .b32 %result) f{index}{PARAMETERS} {{{PROLOGUE}\n?{DIGEST}
    cvt.u32.u64 %a0, %d0; lop3.b32 %result, %a0, %r0, %sum, 0x96; ret;\n}}\n"
                )
            })
            .collect();
        let (directive, first_barrier) = match self.is_cluster {
            true => (format!(".reqnctapercluster {BLOCKS} "), CLUSTER_SYNC),
            false => (String::new(), "bar.sync 0;"),
        };
        let text = format!(
            ".shared .align 128 .b8 tile[{}];\n.shared .align 16 .b32 counters[{COUNTER_WORDS}];\n.shared .b32 tickets[{MAILBOXES}];
.shared .b64 gate;\n.shared .align 128 .b8 map[128];\n.global .align 128 .b8 maps[{BLOCKS}][128];
.const .align 16 .b32 table[4] = {{0x80000001, 7, 0x3fc00000, 0xfedcba98}};
.global .align 16 .b32 fixed[4] = {{0x7f80ff01, 0x00008000, 3, 0xc0ffee00}};
{functions}.visible .entry k(.param .u64 data, .param .u32 seed) {directive}{{
    .reg .b64 %data; .reg .b32 %seed; ld.param.u64 %data, [data]; ld.param.u32 %seed, [seed];{PROLOGUE}
    st.shared.v4.b32 [%shared], {{%r3, %r2, %r1, %r0}};
    setp.eq.u32 %c0, %t, 0; @%c0 st.shared.v4.b32 [counters], {{0, 0, 0, 0}};
    @%c0 st.shared.v4.b32 [counters+16], {{0, 0, 0, 0}}; {first_barrier}
?    bar.sync 0; rem.u32 %a0, %t, {COUNTER_WORDS}; mov.u64 %q0, counters; mad.wide.u32 %q0, %a0, 4, %q0;
    ld.shared.u32 %a0, [%q0]; add.u32 %sum, %sum, %a0;{DIGEST}
    st.global.v2.b32 [%global+16], {{%r0, %sum}}; st.global.b64 [%global+24], %d0;\n}}\n",
            16 * self.threads + self.padding
        );
        let mut written = String::new();
        write(&text, &self.root.bodies, &mut written);
        let declarations = library::declarations(&written);
        format!(".version 8.6\n.target sm_90a\n.address_size 64\n{declarations}{written}")
    }
}

fn write(text: &str, bodies: &[Vec<Statement>], written: &mut String) {
    for (index, piece) in text.split('?').enumerate() {
        *written += piece;
        for statement in bodies.get(index).into_iter().flatten() {
            *written += "    ";
            write(&statement.text, &statement.bodies, written);
            *written += "\n";
        }
    }
}

impl Statement {
    /// Takes out the statement below this one that has so many before it; its bodies may stay in its place.
    /// False if there is none.
    pub fn take_out(&mut self, before: &mut usize, keeps_bodies: bool) -> bool {
        self.bodies.iter_mut().any(|body| {
            (0..body.len()).any(|index| match before.checked_sub(1) {
                Some(fewer) => {
                    *before = fewer;
                    body[index].take_out(before, keeps_bodies)
                }
                None => {
                    let inner = body.remove(index).bodies.into_iter().flatten().filter(|_| keeps_bodies);
                    body.splice(index..index, inner);
                    true
                }
            })
        })
    }
}
