//! What tells an mbarrier in this block or in others: `st.async`, `red.async`, and multicast arrivals.
//!
//! PTX manual: 9.7.9.12, `st.async`; 9.7.14.7, `red.async`; and 9.7.17.12, `tcgen05.commit`.

use super::cluster::Ranks;
use super::{Lowering, memory};
use crate::diagnostic::Result;
use crate::ir::{Access, Builder, Value};
use crate::ptx::{self, Instruction, MbarrierOp, SignallingStore};

impl Lowering<'_> {
    pub(super) fn signalling_store(
        &mut self,
        store: SignallingStore,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Result<()> {
        let values = &sources[2..];
        let ty = instruction.sources[2].ty;
        let (to, target) = self.in_cluster_space(store.to, sources[0])?;
        let (access, target) = self.locate(to, target, ty.bytes());
        let access = Access { is_own: true, ..access };
        let mbarrier = self.locate_in_any_block(store.mbarrier, sources[1])?;
        let bytes = self.b.word(ty.bytes() * values.len() as u64);
        let write = |b: &mut Builder, target: Value| match store.reduction {
            Some(op) => _ = b.atomic(memory::atomic(op, ty), access, target, values),
            None => memory::store_elements(b, access, target, ty, values),
        };
        if store.reaches_all {
            let everyone = self.b.word(u32::MAX.into());
            Ranks::new(self.plan, everyone).for_each(&mut self.b, |b, rank| {
                let target = rank.counterpart(b, target);
                write(b, target);
                mbarrier.in_block(b, rank).complete_bytes(b, bytes);
            });
        } else {
            write(&mut self.b, target);
            mbarrier.complete_bytes(&mut self.b, bytes);
        }
        Ok(())
    }

    pub(super) fn multicast(&mut self, op: MbarrierOp, access: ptx::Access, sources: &[Value]) -> Result<()> {
        let mbarrier = self.locate_in_any_block(access, sources[0])?;
        let ranks = Ranks::new(self.plan, sources[sources.len() - 1]);
        ranks.for_each(&mut self.b, |b, rank| _ = mbarrier.in_block(b, rank).perform(b, op, &sources[1..]));
        Ok(())
    }
}
