//! What both methods start from: the block's parts of the three matrices.

use super::output::Output;
use super::staging::{Panel, Slices};
use super::variant::{Arguments, Method, Variant};
use super::{scalar_sums, tensor_sums};
use crate::kernels::launch::Kernel;
use crate::ptx::Type::{U32, U64};
use crate::ptx::{Axis, Writer};

impl Kernel for Variant {
    fn name(&self) -> String {
        let a = if self.a.is_transposed { 't' } else { 'n' };
        let b = if self.b.is_transposed { 'n' } else { 't' };
        let method = if self.method == Method::Tensor { "_wmma" } else { "" };
        format!("cublas_gemm_{}_{}_{a}{b}{method}", self.a.ty, self.c.ty)
    }

    fn threads(&self) -> u32 {
        self.tile.threads
    }

    fn write(&self, w: &Writer) {
        let arguments = Arguments::declare(w);
        let [down, across] = if self.is_wide { [Axis::Y, Axis::X] } else { [Axis::X, Axis::Y] };
        let top = w.block(down) * self.tile.rows;
        let left = w.block(across) * self.tile.columns;
        let rows = arguments.m.read(U32) - top;
        let columns = arguments.n.read(U32) - left;
        let alpha = self.alpha.read(arguments.alpha);

        let a = Panel {
            layout: self.a,
            start: self.batch.start(arguments.a, arguments.a_distance),
            pitch: arguments.a_pitch.read(self.pitch_type).to(U64),
            first_line: top,
            lines_left: rows,
            lines: self.tile.rows,
        };
        let b = Panel {
            layout: self.b,
            start: self.batch.start(arguments.b, arguments.b_distance),
            pitch: arguments.b_pitch.read(self.pitch_type).to(U64),
            first_line: left,
            lines_left: columns,
            lines: self.tile.columns,
        };
        let slices = Slices { variant: self, panels: [a, b], terms: alpha.terms(arguments.k.read(U32)) };
        let output = Output {
            variant: self,
            start: self.batch.start(arguments.c, arguments.c_distance),
            pitch: arguments.c_pitch.read(self.pitch_type).to(U64),
            top,
            left,
            rows,
            columns,
            alpha,
            beta: self.beta.read(arguments.beta),
        };
        match self.method {
            Method::Scalar => scalar_sums::write(w, &slices, &output),
            Method::Tensor => tensor_sums::write(w, &slices, &output),
        }
    }
}
