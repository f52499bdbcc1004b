//! What tells an mbarrier in this block or in others: `st.async`, `red.async`, and multicast arrivals.
//!
//! The manual's sections are "Data Movement and Conversion Instructions" and "Parallel Synchronization and
//! Communication Instructions".

use ptxvk_ptx::{Access, MbarrierOp, SignallingStore, Type};

use crate::check::Completion;
use crate::cluster::{counterpart, ranks};
use crate::context::Context;
use crate::error::Result;
use crate::location::Location;
use crate::thread::Thread;
use crate::words::Values;
use crate::{access, asynchronous, atomic, mbarrier};

/// `ty` is that of the values.
pub fn store(
    context: &mut Context,
    thread: &mut Thread,
    store: SignallingStore,
    ty: Type,
    sources: &[u64],
) -> Result<()> {
    if !store.reaches_all {
        return store_once(context, thread, store, ty, sources);
    }
    for rank in ranks(context.launch, u64::MAX) {
        let mut sources = Values::from_slice(sources);
        let mut store = store;
        (store.to, sources[0]) = counterpart(context.launch, store.to, sources[0], rank);
        (store.mbarrier, sources[1]) = counterpart(context.launch, store.mbarrier, sources[1], rank);
        store_once(context, thread, store, ty, &sources)?;
    }
    Ok(())
}

fn store_once(
    context: &mut Context,
    thread: &mut Thread,
    store: SignallingStore,
    ty: Type,
    sources: &[u64],
) -> Result<()> {
    let values = &sources[2..];
    let completion = Completion::Mbarrier(Location::new(context.launch, thread, store.mbarrier, sources[1]));
    asynchronous::in_flight(context, thread, completion, |context, thread| match store.reduction {
        Some(op) => atomic::atomic(context, thread, op, ty, store.to, sources[0], values).map(drop),
        None => access::store(context, thread, store.to, sources[0], ty.bytes() as usize, values),
    })?;
    mbarrier::complete_bytes(context, thread, store.mbarrier, sources[1], ty.bytes() * values.len() as u64)
}

pub fn multicast(
    context: &mut Context,
    thread: &mut Thread,
    op: MbarrierOp,
    access: Access,
    sources: &[u64],
) -> Result<()> {
    for rank in ranks(context.launch, sources[sources.len() - 1]) {
        let (access, base) = counterpart(context.launch, access, sources[0], rank);
        mbarrier::perform(context, thread, op, access, &[&[base], &sources[1..]].concat())?;
    }
    Ok(())
}
