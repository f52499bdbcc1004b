//! Runs passes on a function. It shows each result to an observer, and in debug builds to the verifier.

use std::fmt::{self, Display, Formatter};

use super::pass::Pass;
use crate::ir::{self, Function};
use crate::passes::Declined;

/// What has come of a pass.
pub enum Outcome<'a> {
    Done(&'a Function),
    /// An attempt has ended there, and the function is again as it was after an earlier pass.
    Undone {
        reason: Declined,
        back_to: Pass,
    },
}

impl Display for Outcome<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Outcome::Done(function) => function.fmt(out),
            Outcome::Undone { reason: Declined(reason), back_to } => {
                writeln!(
                    out,
                    "// Given up, since {reason}. Going on from the result of `{}`.",
                    back_to.name()
                )
            }
        }
    }
}

pub struct Runner<'a> {
    pub function: Function,
    observe: &'a mut dyn FnMut(Pass, Outcome),
    latest: Pass,
    /// The first complaint of the verifier.
    fault: Option<String>,
}

impl<'a> Runner<'a> {
    pub fn new(function: Function, observe: &'a mut dyn FnMut(Pass, Outcome)) -> Self {
        Runner { function, observe, latest: Pass::Ssa, fault: None }
    }

    pub fn run<T>(&mut self, pass: Pass, apply: impl FnOnce(&mut Function) -> T) -> T {
        self.latest = pass;
        let result = apply(&mut self.function);
        self.show();
        result
    }

    /// Only within an [`attempt`](Self::attempt): a pass that declines may leave the function in any state.
    pub fn try_run<T>(
        &mut self,
        pass: Pass,
        apply: impl FnOnce(&mut Function) -> Result<T, Declined>,
    ) -> Result<T, Declined> {
        self.latest = pass;
        let result = apply(&mut self.function)?;
        self.show();
        Ok(result)
    }

    /// Runs some passes, and undoes them all if they end in an error.
    pub fn attempt<T>(
        &mut self,
        passes: impl FnOnce(&mut Self) -> Result<T, Declined>,
    ) -> Result<T, Declined> {
        let original = self.function.clone();
        let back_to = self.latest;
        let result = passes(self);
        if let Err(reason) = result {
            (self.observe)(self.latest, Outcome::Undone { reason, back_to });
            self.function = original;
            self.latest = back_to;
        }
        result
    }

    /// Verifies the last result in every build. The error is the verifier's first complaint.
    pub fn finish(mut self) -> Result<Function, String> {
        self.verify();
        self.fault.map_or(Ok(self.function), Err)
    }

    fn show(&mut self) {
        (self.observe)(self.latest, Outcome::Done(&self.function));
        if cfg!(debug_assertions) {
            self.verify();
        }
    }

    fn verify(&mut self) {
        if self.fault.is_none()
            && let Err(fault) = ir::verify(&self.function)
        {
            self.fault = Some(format!("after the pass `{}`, {fault}", self.latest.name()));
        }
    }
}
