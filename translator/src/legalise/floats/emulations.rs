//! Tells from the way in which an operation is computed what the kernel emulates.

use super::arithmetic::Method;
use super::{F32, F64, Legaliser};
use crate::ir::{Float, FloatOp, Instruction, Op};
use crate::ptx::{Format, Rounding};
use crate::{Capability, Emulation};

impl Legaliser<'_, '_> {
    pub(super) fn note_method(&mut self, float: Float, method: Method) {
        let emulation = match method {
            Method::Native => return,
            Method::FlushedByHand | Method::Guarded => Emulation::Subnormals,
            Method::Bracketed => Emulation::Division,
            Method::Corrected => Emulation::DirectedRounding,
            Method::Software => match (self.wholly_emulated(float.format), float.op) {
                (Some(all), _) => all,
                _ if float.rounding != Rounding::Nearest => Emulation::DirectedRounding,
                (None, FloatOp::Fma) => Emulation::Fma,
                (None, FloatOp::Divide | FloatOp::Sqrt) => Emulation::Division,
                (None, _) => Emulation::Subnormals,
            },
        };
        self.needs.emulations.insert(emulation);
    }

    /// For the operations that have no method, from the instructions that stand for one.
    pub(super) fn note_replacement(&mut self, float: Float, replacement: &[Instruction]) {
        use FloatOp::*;
        let formats = [Some(float.format), float.reads().map(|shape| shape.format)];
        let in_software = formats.into_iter().flatten().find_map(|format| self.wholly_emulated(format));
        let converts = matches!(float.op, Convert { .. } | Integral | FromInteger { .. } | ToInteger { .. });
        let calls = replacement.iter().any(|instruction| matches!(instruction.op, Op::Call(_)));
        self.needs.emulations.extend(in_software.or((converts && calls).then_some(Emulation::Conversions)));
    }

    /// What stands for f32 or f64, if the target has no arithmetic of that format.
    fn wholly_emulated(&self, format: Format) -> Option<Emulation> {
        let lacks = |capability| !self.needs.target.capabilities.contains(&capability);
        match format {
            F32 if lacks(Capability::Arithmetic32) => Some(Emulation::Singles),
            F64 if lacks(Capability::Float64) || lacks(Capability::Arithmetic64) => Some(Emulation::Doubles),
            _ => None,
        }
    }
}
