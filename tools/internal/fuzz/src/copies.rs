//! Bulk copies between the whole block's own bytes in global and in shared memory.
//!
//! Each starts and ends with a barrier, and sets up its own mbarrier and tensor map.

use crate::generator::Generator;

/// The bytes between the threads' own in global memory.
const GLOBAL_STRIDE: u32 = 32;

/// How a copy names its two sides, and how many bytes it moves.
struct Copy {
    /// What has to run first.
    preparation: String,
    modifiers: String,
    global: String,
    shared: &'static str,
    /// The operand after the addresses, with its comma.
    size: &'static str,
    /// Those of a reduction.
    operation: String,
}

impl Generator {
    /// `%c0` holds in the threads that issue the copy, and `%a3` is the bytes that each of them moves.
    pub fn bulk_copy(&mut self) -> String {
        let (issuers, copy) = match self.random.below(4) {
            0 => (format!("mov.pred %c0, {};", self.any('p')), self.own_chunks()),
            1 => (self.one_issuer(), self.range()),
            _ => (self.one_issuer(), self.tensor_box()),
        };
        let Copy { preparation, modifiers, global, shared, size, operation } = copy;
        let label = self.label();
        // Under a guard the other lanes can help, and behind a branch they cannot.
        let (start, end) = match self.one_in(4) {
            true => (format!("@!%c0 bra issued{label};"), format!("issued{label}:")),
            false => ("@%c0".to_owned(), String::new()),
        };
        let settle = "fence.proxy.async; bar.sync 0;";
        let transfer = if self.one_in(2) {
            let load = format!(
                "{start} cp.async.bulk{modifiers}.shared::cta.global.mbarrier::complete_tx::bytes \
                 {shared}, {global}{size}, [gate]; {end}"
            );
            format!(
                "setp.eq.u32 %c1, %t, 0; @%c1 mbarrier.init.shared.b64 [gate], %ntid.x; {settle} {} \
                 bar.sync 0; @%c1 mbarrier.inval.shared.b64 [gate];",
                self.awaited(&load)
            )
        } else {
            let (reduce, operation) = if self.one_in(2) { (".reduce", &*operation) } else { ("", "") };
            format!(
                "{settle} {start} cp{reduce}.async.bulk{modifiers}.global.shared::cta.bulk_group{operation} \
                 {global}, {shared}{size}; {end} cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 0;"
            )
        };
        format!(
            "{issuers} {preparation} {transfer} ld.shared.u32 %a0, [%shared+{}]; mad.lo.u32 %sum, %sum, 33, %a0;",
            4 * self.random.below(4)
        )
    }

    fn one_issuer(&mut self) -> String {
        format!("rem.u32 %a0, {}, %ntid.x; setp.eq.u32 %c0, %t, %a0;", self.random.below(96))
    }

    /// Every thread arrives, and the bytes may be expected before or after they are there.
    fn awaited(&mut self, load: &str) -> String {
        let label = self.label();
        let expect = "@%c0 mbarrier.expect_tx.shared.b64 [gate], %a3;";
        let arrive = "mbarrier.arrive.shared.b64 %q1, [gate];";
        let arrive_expecting =
            "selp.u32 %a0, %a3, 0, %c0; mbarrier.arrive.expect_tx.shared.b64 %q1, [gate], %a0;";
        let steps = self.pick(&[
            [expect, load, arrive],
            [load, expect, arrive],
            [arrive_expecting, load, ""],
            [load, arrive_expecting, ""],
        ]);
        let (test, phase) =
            self.pick(&[("try_wait.parity", "0"), ("try_wait.parity", "0"), ("test_wait", "%q1")]);
        format!(
            "{} again{label}: mbarrier.{test}.shared.b64 %c0, [gate], {phase}; @!%c0 bra again{label};",
            steps.join(" ")
        )
    }

    fn typed_operation(&mut self) -> String {
        let operations =
            [".add.u32", ".min.s32", ".inc.u32", ".xor.b32", ".add.f32", ".add.noftz.f16", ".max.bf16"];
        self.pick(&operations).to_owned()
    }

    fn own_chunks(&mut self) -> Copy {
        Copy {
            preparation: "mov.u32 %a3, 16;".to_owned(),
            modifiers: String::new(),
            global: "[%global]".to_owned(),
            shared: "[%shared]",
            size: self.pick(&[", 16", ", %a3"]),
            operation: self.typed_operation(),
        }
    }

    /// Leaves in `%q0` the global bytes of thread 0.
    fn block_start() -> String {
        format!("mad.wide.s32 %q0, %t, -{GLOBAL_STRIDE}, %global;")
    }

    fn range(&mut self) -> Copy {
        let length = self.random.below(200);
        Copy {
            preparation: format!(
                "{} min.u32 %a3, %ntid.x, {length}; shl.b32 %a3, %a3, 4;",
                Self::block_start()
            ),
            modifiers: String::new(),
            global: "[%q0]".to_owned(),
            shared: "[tile]",
            size: ", %a3",
            operation: self.typed_operation(),
        }
    }

    /// The tensor has a row for each thread, which may end within its chunk, and the box may hang over both its ends.
    fn tensor_box(&mut self) -> Copy {
        let (element, bytes, operation) = self.pick(&[
            (2, 4, ".dec"),
            (3, 4, ".min"),
            (6, 2, ".add"),
            (7, 4, ".add"),
            (8, 4, ".add"),
            (10, 2, ".max"),
        ]);
        let step = 1 + self.random.below(3);
        let fields = [
            "global_address.shared::cta.b1024.b64 [map], %q0".to_owned(),
            "rank.shared::cta.b1024.b32 [map], 1".to_owned(),
            format!("elemtype.shared::cta.b1024.b32 [map], {element}"),
            format!("fill_mode.shared::cta.b1024.b32 [map], {}", u8::from(element >= 6 && self.one_in(2))),
            format!("global_dim.shared::cta.b1024.b32 [map], 0, {}", 1 + self.random.below(16 / bytes)),
            "global_dim.shared::cta.b1024.b32 [map], 1, %ntid.x".to_owned(),
            format!("global_stride.shared::cta.b1024.b64 [map], 0, {GLOBAL_STRIDE}"),
            format!("box_dim.shared::cta.b1024.b32 [map], 0, {}", 16 / bytes),
            "box_dim.shared::cta.b1024.b32 [map], 1, %ntid.x".to_owned(),
            format!("element_stride.shared::cta.b1024.b32 [map], 1, {step}"),
        ];
        let edits: String =
            fields.iter().map(|field| format!(" @%c0 tensormap.replace.tile.{field};")).collect();
        let clear: String = (0..8)
            .map(|chunk| format!(" @%c0 st.shared.v4.b32 [map+{}], {{0, 0, 0, 0}};", 16 * chunk))
            .collect();
        let preparation = format!(
            "{}{clear}{edits} bar.sync 0; mov.u64 %q0, maps; mad.wide.u32 %q0, %ctaid.x, 128, %q0; \
             setp.lt.u32 %c1, %t, 32; @%c1 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu\
             .sync.aligned [%q0], [map], 128; bar.sync 0; fence.proxy.tensormap::generic.acquire.gpu [%q0], 128; \
             add.u32 %a3, %ntid.x, {}; div.u32 %a3, %a3, {step}; shl.b32 %a3, %a3, 4;",
            Self::block_start(),
            step - 1
        );
        Copy {
            preparation,
            modifiers: ".tensor.2d".to_owned(),
            global: format!("[%q0, {{0, {}}}]", self.random.below(9) as i32 - 4),
            shared: "[tile]",
            size: "",
            operation: operation.to_owned(),
        }
    }
}
