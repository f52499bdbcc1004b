//! Blocks pass words to each other through a mailbox: plain stores, a release, and then a counter.
//!
//! Whichever block arrives last reads what all have stored, so none waits for another. It writes a digest that is the
//! same whichever that is, and no register remembers.

use crate::generator::Generator;
use crate::program::{BLOCKS, COUNTER_WORDS, SLOT_WORDS, THREAD_WORDS};

const SLOT_BYTES: u32 = 4 * SLOT_WORDS;
/// Offsets in a slot.
const ARRIVALS: u32 = 4 * BLOCKS;
const DIGEST: u32 = ARRIVALS + 4;

impl Generator {
    pub fn message(&mut self) -> String {
        let mailbox = self.mailboxes;
        self.mailboxes += 1;
        let label = self.label();
        let bytes_per_index = 4 * BLOCKS * THREAD_WORDS + mailbox * SLOT_BYTES;
        // `%q1` is the thread's slot.
        let send = format!(
            "mad.wide.u32 %q1, %ntid.x, {bytes_per_index}, %data; add.u64 %q1, %q1, {}; \
             mad.wide.u32 %q1, %t, {SLOT_BYTES}, %q1; mad.wide.u32 %q0, %ctaid.x, 4, %q1; st.global.u32 [%q0], {};",
            4 * COUNTER_WORDS,
            self.any('r')
        );
        let arrive = match self.keeps_all_threads && !self.one_in(4) {
            true => self.arrive_as_block(mailbox),
            false => self.arrive() + " mov.u64 %q0, %q1;",
        };
        let read = |block| format!(" ld.global.u32 %a0, [%q0+{}]; mad.lo.u32 %a1, %a1, 33, %a0;", 4 * block);
        let receive: String = (0..BLOCKS).map(read).collect();
        format!(
            "{send} {arrive} setp.ne.u32 %c0, %a0, {}; @%c0 bra end{label}; \
             mov.u32 %a1, 1;{receive} st.global.u32 [%q1+{DIGEST}], %a1; end{label}:",
            BLOCKS - 1
        )
    }

    fn fence(&mut self) -> &'static str {
        self.pick(&["membar.gl;", "membar.sys;", "fence.acq_rel.gpu;", "fence.sc.gpu;"])
    }

    /// Releases, counts and acquires. Leaves in `%a0` how many have come before.
    fn arrive(&mut self) -> String {
        let (before, after) = (self.fence(), self.fence());
        let (before, order, after) = self.pick(&[
            (before, "", after),
            (before, ".acquire.gpu", ""),
            ("", ".release.gpu", after),
            ("", ".acq_rel.gpu", ""),
        ]);
        let (operation, operand) = self.pick(&[("add", 1), ("inc", BLOCKS)]);
        format!("{before} atom{order}.global.{operation}.u32 %a0, [%q1+{ARRIVALS}], {operand}; {after}")
    }

    /// Thread 0 arrives for its block, so barriers have to carry the order on. Leaves in `%q0` any thread's slot.
    fn arrive_as_block(&mut self, mailbox: u32) -> String {
        let label = self.label();
        let own_fence = if self.one_in(2) { self.fence() } else { "" };
        let ticket = format!("[tickets+{}]", 4 * mailbox);
        format!(
            "{own_fence} bar.sync 0; setp.ne.u32 %c0, %t, 0; @%c0 bra end{label}; {} st.shared.u32 {ticket}, %a0; \
             end{label}: bar.sync 0; ld.shared.u32 %a0, {ticket}; \
             add.u32 %a1, %t, {}; rem.u32 %a1, %a1, %ntid.x; sub.s32 %a1, %a1, %t; \
             mad.wide.s32 %q0, %a1, {SLOT_BYTES}, %q1;",
            self.arrive(),
            self.random.below(64)
        )
    }
}
