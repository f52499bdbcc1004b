//! Asynchronous operations are done at once, as the manual allows. The checker takes them to last until they are awaited.

use crate::check::Completion;
use crate::context::Context;
use crate::thread::Thread;

/// Runs an operation, whose accesses stay in flight until its completion.
pub fn in_flight<T>(
    context: &mut Context,
    thread: &mut Thread,
    completion: Completion,
    operation: impl FnOnce(&mut Context, &mut Thread) -> T,
) -> T {
    context.watch(|checker, _| checker.flights.issuing = Some(completion));
    let outcome = operation(context, thread);
    context.watch(|checker, _| checker.flights.issuing = None);
    outcome
}
