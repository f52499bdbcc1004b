//! Chooses the kernel for a product.

use super::variant::{Arguments, Layout, Method, Tile, Variant};
use super::{scalar_sums, tensor_sums};
use crate::kernels::gemv::Gemv;
use crate::kernels::launch::{Launch, MOST_BLOCKS, parts};
use crate::kernels::operand::Matrix;
use crate::kernels::scalar::Scalar;
use crate::ptx::Type;

/// Large tiles read half as much for each result, but a GPU wants about so many blocks to be busy.
const ENOUGH_BLOCKS: u64 = 128;

/// `C = alpha A B + beta C`, where A is m by k and C is m by n. The scalars' type decides that of the sums.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub count: u32,
    pub alpha: Scalar,
    pub a: Matrix,
    pub b: Matrix,
    pub beta: Scalar,
    pub c: Matrix,
}

impl Gemm {
    pub fn launches(self, method: Method) -> impl Iterator<Item = Launch<Variant>> {
        if self.c.is_transposed { self.transposed() } else { self }.launches_by_columns(method)
    }

    /// Whether [`Method::Tensor`] takes its types. Cooperative matrices serve no others.
    pub fn suits_tensors(&self) -> bool {
        matches!((self.a.ty, self.alpha.form.ty.arithmetic()), (Type::F16, Type::F32) | (Type::S8, Type::S32))
    }

    /// The same work, if C has only one row or one column. Tiles would then be nearly empty.
    pub fn as_gemv(self) -> Option<Gemv> {
        let Gemm { m, n, k, count, alpha, a, b, beta, c } =
            if self.n == 1 { self } else { self.transposed() };
        (n == 1).then(|| Gemv { m, k, count, alpha, a, x: b.first_column(), beta, y: c.first_column() })
    }

    fn transposed(self) -> Gemm {
        let [a, b, c] = [self.b, self.a, self.c].map(Matrix::transposed);
        Gemm { m: self.n, n: self.m, a, b, c, ..self }
    }

    fn launches_by_columns(self, method: Method) -> impl Iterator<Item = Launch<Variant>> {
        let kernel = self.variant(method);
        let rows = self.m.div_ceil(kernel.tile.rows);
        let columns = self.n.div_ceil(kernel.tile.columns);
        let [x, y] = if kernel.is_wide { [columns, rows] } else { [rows, columns] };
        parts(self.count).map(move |part| {
            let arguments = Arguments {
                a: self.a.batch.base(part.first),
                b: self.b.batch.base(part.first),
                c: self.c.batch.base(part.first),
                a_pitch: self.a.pitch,
                b_pitch: self.b.pitch,
                c_pitch: self.c.pitch,
                a_distance: self.a.batch.distance(),
                b_distance: self.b.batch.distance(),
                c_distance: self.c.batch.distance(),
                alpha: self.alpha.argument,
                beta: self.beta.argument,
                m: self.m.into(),
                n: self.n.into(),
                k: self.k.into(),
            };
            Launch { kernel, grid: [x, y, part.count], arguments: arguments.in_order() }
        })
    }

    fn variant(&self, method: Method) -> Variant {
        let (tile, factor_width) = match method {
            Method::Scalar => (scalar_sums::tile(self.m, self.n, self.is_large()), scalar_sums::QUAD),
            Method::Tensor => (tensor_sums::tile(self.is_large()), tensor_sums::width(self.a.ty)),
        };
        let has_short_pitches =
            [self.a, self.b, self.c].iter().all(|matrix| u32::try_from(matrix.pitch).is_ok());
        Variant {
            method,
            tile,
            is_whole: self.is_covered_by(tile),
            is_wide: self.n.div_ceil(tile.columns) > MOST_BLOCKS,
            stores_fragments: method == Method::Tensor && self.is_covered_by(tile) && self.takes_fragments(),
            pitch_type: if has_short_pitches { Type::U32 } else { Type::U64 },
            batch: self.c.batch.form(self.count),
            a: layout(self.a, self.m, self.k, factor_width),
            b: layout(self.b.transposed(), self.n, self.k, factor_width),
            c: layout(self.c, self.m, self.n, scalar_sums::QUAD),
            alpha: self.alpha.form,
            beta: self.beta.form,
        }
    }

    fn is_large(&self) -> bool {
        let [rows, columns] = [self.m, self.n].map(|side| u64::from(side / scalar_sums::LARGE_SIDE));
        // Doubles would take too many registers, and all the shared memory that some devices have.
        self.c.ty != Type::F64 && (rows * columns).saturating_mul(self.count.into()) >= ENOUGH_BLOCKS
    }

    fn takes_fragments(&self) -> bool {
        const ALIGNMENT: u64 = 32;
        // A driver may compute offsets within a cooperative matrix in 32 bits.
        const MOST_PITCH: u64 = 1 << 26;
        let Matrix { ty, batch, pitch, .. } = self.c;
        let is_aligned = batch.is_aligned(ALIGNMENT) && pitch.is_multiple_of(ALIGNMENT);
        self.beta.is_zero() && ty == ty.arithmetic() && is_aligned && pitch <= MOST_PITCH
    }

    fn is_covered_by(&self, tile: Tile) -> bool {
        self.m.is_multiple_of(tile.rows)
            && self.n.is_multiple_of(tile.columns)
            && self.k.is_multiple_of(tile.depth)
    }
}

/// With vectors of the wanted width, if the matrix allows them.
fn layout(matrix: Matrix, rows: u32, columns: u32, wanted: u32) -> Layout {
    let adjacent = if matrix.is_transposed { columns } else { rows };
    let bytes = u64::from(wanted * matrix.ty.bytes());
    let fits = adjacent.is_multiple_of(wanted)
        && matrix.pitch.is_multiple_of(bytes)
        && matrix.batch.is_aligned(bytes);
    Layout { ty: matrix.ty, is_transposed: matrix.is_transposed, width: if fits { wanted } else { 1 } }
}
