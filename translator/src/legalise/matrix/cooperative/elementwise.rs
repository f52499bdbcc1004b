//! Arithmetic that treats all words of an f32 sum alike, such as `alpha * sum + beta * c`, as that of matrices.
//!
//! Such sums are cooperative only under `fast`, where an `fma` need not be fused.

use super::operands::{Finder, source};
use crate::ir::{Builder, Cooperative, Elementwise, Float, FloatOp, Matrix, MatrixType, Op, Type, Value};
use crate::ptx::{Format, MatrixElement, Rounding};

/// How far the expression behind the words is followed.
const DEPTH: u32 = 4;

/// The words of a matrix. One that only pads it is None.
type Words = Vec<Option<Value>>;

/// The operations that matrices have.
#[derive(Clone, Copy)]
enum Operation {
    Single(Elementwise),
    /// As a product and a sum.
    Fma,
}

impl Operation {
    fn of(float: Float) -> Option<Operation> {
        use FloatOp::*;
        if float.format != Format::F32 || float.rounding != Rounding::Nearest {
            return None;
        }
        let single = match float.op {
            Fma => return Some(Operation::Fma),
            Add => Elementwise::Add,
            Subtract => Elementwise::Subtract,
            Multiply => Elementwise::Multiply,
            Divide | Sqrt | Approx(_) => return None,
            Absolute | Negate | Minimum | Maximum | Saturate | Canonicalise | Compare(_) => return None,
            Convert { .. } | Integral | FromInteger { .. } | ToInteger { .. } => return None,
        };
        // A driver may contract operations on matrices.
        float.loose.then_some(Operation::Single(single))
    }
}

impl Finder<'_> {
    /// Whether these words seem to be made of whole matrices, and of uniform numbers.
    pub(super) fn is_of_matrices(&self, ty: MatrixType, words: &[Option<Value>]) -> bool {
        self.is_of_matrices_within(ty, words, DEPTH)
    }

    fn is_of_matrices_within(&self, ty: MatrixType, words: &[Option<Value>], depth: u32) -> bool {
        let is_leaf = |&word: &Value| {
            let origin = self.f.op(source(self.f, word).instruction);
            matches!(
                origin,
                Op::Parameter | Op::Matrix(Matrix::Load(..)) | Op::Cooperative(Cooperative::Scatter)
            )
        };
        if self.uniform_number(words).is_some() || words.iter().flatten().all(is_leaf) {
            return true;
        }
        if depth == 0 {
            return false;
        }
        let Some((_, operands)) = self.operands(ty, words) else { return false };
        operands.iter().all(|words| self.is_of_matrices_within(ty, words, depth - 1))
    }

    /// The one value that all these words are, in all lanes.
    fn uniform_number(&self, words: &[Option<Value>]) -> Option<Value> {
        words[0].filter(|&first| words.iter().flatten().all(|&word| word == first) && self.is_uniform(first))
    }

    /// The operation that gives each of these words in one uniform block, and the words of each of its operands.
    fn operands(&self, ty: MatrixType, words: &[Option<Value>]) -> Option<(Operation, Vec<Words>)> {
        let first = words[0]?;
        let Op::Float(float) = self.f.op(first) else { return None };
        let op = Operation::of(float)?;
        let block = self.places[first].block.filter(|&block| !self.divergence.blocks.contains(block))?;
        let is_alike =
            |&word: &Value| self.f.op(word) == self.f.op(first) && self.places[word].block == Some(block);
        if ty.element != MatrixElement::F32 || !words.iter().flatten().all(is_alike) {
            return None;
        }
        let operand = |index| words.iter().map(|word| word.map(|word| self.f.args(word)[index])).collect();
        Some((op, (0..self.f.args(first).len()).map(operand).collect()))
    }

    /// Builds the matrix from those of the operands, where the last of its words is computed.
    pub(super) fn elementwise(&mut self, ty: MatrixType, words: &[Option<Value>]) -> Option<Value> {
        let (op, operands) = self.operands(ty, words).filter(|_| self.is_of_matrices(ty, words))?;
        let operand = |words: &Words| self.uniform_number(words).or_else(|| self.find(ty, words));
        let operands: Vec<_> = operands.iter().map(operand).collect::<Option<_>>()?;
        let last = words.iter().flatten().copied().max_by_key(|&word| self.places[word].position)?;
        Some(self.build_before(last, Type::Matrix(ty), move |b| {
            let matrices: Vec<_> = operands.into_iter().map(|operand| as_matrix(b, ty, operand)).collect();
            let mut apply =
                |op, x, y| b.emit(Op::Cooperative(Cooperative::Elementwise(op)), Type::Matrix(ty), &[x, y]);
            match op {
                Operation::Single(op) => apply(op, matrices[0], matrices[1]),
                Operation::Fma => {
                    let product = apply(Elementwise::Multiply, matrices[0], matrices[1]);
                    apply(Elementwise::Add, product, matrices[2])
                }
            }
        }))
    }
}

fn as_matrix(b: &mut Builder, ty: MatrixType, operand: Value) -> Value {
    match b.f.ty(operand) {
        Type::Matrix(_) => operand,
        _ => b.emit(Op::Cooperative(Cooperative::Fill), Type::Matrix(ty), &[operand]),
    }
}
