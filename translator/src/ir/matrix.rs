//! Operations on matrices that are spread over a warp: first as PTX has them, and then as Vulkan does.

use super::{Access, Builder, Issued, Op, Type, Value};
use crate::ptx::{
    CopyShape, Fragment, LINE_BYTES, Logic, MatrixElement, Role, Rounding, Shape, TensorProduct, WARP_SIZE,
    WarpgroupProduct,
};

/// An operation on *fragments*: the words that each lane holds of a matrix, in PTX's layout.
/// [`crate::legalise::expand_matrices`] removes the last of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matrix {
    /// `A * B + C`, of the words of those three. Integers wrap.
    Product(Product),
    /// Takes the matrix's address, and its stride in elements.
    Load(Stored, Access),
    /// The words follow the stride.
    Store(Stored, Access),
    /// Gives a word of each of up to four matrices. Eight lanes point to the rows of each, which have 16 bytes.
    LoadRows { transpose: bool, access: Access },
    /// The words follow the address.
    StoreRows { transpose: bool, access: Access },
    /// Orders the next load or store after the lanes' writes to global memory, and a store after loads of matrices too.
    Sync { before_store: bool },
    /// A warp's rows of a `wgmma` that does not saturate. The instruction's sources are followed by the address at
    /// which shared memory starts, and by the warp's number in its warpgroup.
    Warpgroup(WarpgroupProduct),
    /// `tcgen05.mma`, whose arguments are an [`Issued`].
    Issue(TensorProduct),
    /// `tcgen05.cp`. It takes where shared and tensor memory start, the address in the latter, and a descriptor's two words.
    CopyToTensorMemory(CopyShape),
    /// Gives back an address. It stands for the accesses that will be made from there, while passes move memory about.
    /// One in control memory has the rank of its block, as one in a cluster's shared memory does.
    Locate(Access),
    /// Whether the whole block is sure to be here together.
    IsWholeBlock,
}

/// A [`crate::ptx::Multiply`], small enough to be part of an [`Op`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    /// `m`, `n` and `k`.
    pub size: [u16; 3],
    /// Of A, B, C and the result.
    pub elements: [MatrixElement; 4],
    /// See [`Fragment::quad_pairs`]; for A and B.
    pub quad_pairs: Option<[bool; 2]>,
    pub rounding: Rounding,
    pub logic: Logic,
    pub architecture: u16,
}

impl Product {
    /// The `mma` that takes as much of each line as `wgmma` and `tcgen05.mma` do, and adds as they do.
    pub fn of_line([a, b, sum]: [MatrixElement; 3]) -> Product {
        Product {
            size: [16, 8, (8 * LINE_BYTES / a.bits()) as u16],
            elements: [a, b, sum, sum],
            quad_pairs: None,
            rounding: Rounding::Nearest,
            logic: Logic::And,
            architecture: 90,
        }
    }

    /// A, B, C and the result.
    pub fn fragments(self) -> [Fragment; 4] {
        let [m, n, k] = self.size.map(u32::from);
        std::array::from_fn(|index| Fragment {
            role: [Role::A, Role::B, Role::Sum, Role::Sum][index],
            shape: Shape { m, n, k },
            element: self.elements[index],
            quad_pairs: self.quad_pairs.map(|by_columns| by_columns.get(index) == Some(&true)),
        })
    }

    /// The words of A, B and C among its arguments.
    pub fn operands<T>(self, args: &[T]) -> [&[T]; 3] {
        let [a, b, ..] = self.fragments();
        let (a, rest) = args.split_at(a.words());
        let (b, c) = rest.split_at(b.words());
        [a, b, c]
    }
}

/// A matrix in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stored {
    pub role: Role,
    pub element: MatrixElement,
    /// Its rows and columns.
    pub size: [u8; 2],
    pub by_columns: bool,
}

impl Stored {
    pub fn fragment(self) -> Fragment {
        fragment_of_size(self.role, self.element, self.size)
    }
}

fn fragment_of_size(role: Role, element: MatrixElement, size: [u8; 2]) -> Fragment {
    let [rows, columns] = size.map(u32::from);
    let k = if role == Role::B { rows } else { columns };
    Fragment { role, shape: Shape { m: rows, n: columns, k }, element, quad_pairs: None }
}

/// An operation of `SPV_KHR_cooperative_matrix`, whose layout is hidden. All 32 lanes of a subgroup make it together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cooperative {
    /// Makes a matrix of the lanes' words. [`crate::legalise::stage_matrices`] removes this and the next.
    Gather(Arrangement),
    /// Gives each lane its fragment.
    Scatter,
    /// Takes an address, and a stride in words. Both are multiples of 16 bytes, which is the size of the access.
    Load {
        by_columns: bool,
        access: Access,
    },
    /// The matrix follows the stride.
    Store {
        by_columns: bool,
        access: Access,
    },
    MultiplyAdd,
    /// These two are for f32. Each element is the argument, which all lanes share.
    Fill,
    Elementwise(Elementwise),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elementwise {
    Add,
    Subtract,
    Multiply,
}

/// Which part of a matrix a lane's words are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arrangement {
    Fragment,
    /// The lanes' words, one lane after another, are the matrix as it would lie in memory without gaps.
    Dense {
        by_columns: bool,
    },
}

/// The type of a cooperative matrix. A constant of it has its bits in every element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixType {
    pub role: Role,
    pub element: MatrixElement,
    /// Vulkan's sums of unsigned bytes are unsigned, where PTX's are `s32`.
    pub is_signed: bool,
    /// Its rows and columns.
    pub size: [u8; 2],
}

impl MatrixType {
    pub fn fragment(self) -> Fragment {
        fragment_of_size(self.role, self.element, self.size)
    }

    pub fn bytes(self) -> u32 {
        4 * WARP_SIZE * self.fragment().words() as u32
    }

    /// The bytes of a row, or of a column.
    pub fn line_bytes(self, by_columns: bool) -> u32 {
        u32::from(self.size[usize::from(!by_columns)]) * self.element.bits() / 8
    }
}

impl Type {
    /// A vector, unless it is one word.
    pub fn of_words(count: usize) -> Type {
        if count == 1 { Type::I32 } else { Type::Words(count as u8) }
    }

    pub fn as_matrix(self) -> Option<MatrixType> {
        if let Type::Matrix(matrix) = self { Some(matrix) } else { None }
    }
}

impl Builder<'_> {
    /// Emits an operation on fragments, and gives the words of its result.
    pub fn matrix(&mut self, op: Matrix, words: usize, args: &[Value]) -> Vec<Value> {
        let ty = if words == 0 { Type::Void } else { Type::of_words(words) };
        let result = self.emit(Op::Matrix(op), ty, args);
        self.scalars(result)
    }
}

impl Matrix {
    pub(super) fn has_effect(self) -> bool {
        match self {
            Matrix::Store(..) | Matrix::StoreRows { .. } | Matrix::Sync { .. } => true,
            Matrix::Issue(_) | Matrix::CopyToTensorMemory(_) => true,
            Matrix::Product(_) | Matrix::Load(..) | Matrix::LoadRows { .. } => false,
            Matrix::Warpgroup(_) | Matrix::Locate(_) | Matrix::IsWholeBlock => false,
        }
    }

    pub(super) fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Matrix::Load(_, access) | Matrix::Store(_, access) => Some(access),
            Matrix::LoadRows { access, .. } | Matrix::StoreRows { access, .. } => Some(access),
            Matrix::Locate(access) => Some(access),
            Matrix::Product(_) | Matrix::Sync { .. } | Matrix::Warpgroup(_) | Matrix::IsWholeBlock => None,
            Matrix::Issue(_) | Matrix::CopyToTensorMemory(_) => None,
        }
    }

    pub(super) fn is_well_typed(self, args: &[Type], ty: Type) -> bool {
        let are_words = |args: &[Type], count| args == vec![Type::I32; count];
        match (self, args) {
            (Matrix::Product(product), _) => {
                let [a, b, c, d] = product.fragments().map(Fragment::words);
                are_words(args, a + b + c) && ty == Type::of_words(d)
            }
            (Matrix::Load(stored, _), [_, Type::I32]) => ty == Type::of_words(stored.fragment().words()),
            (Matrix::Store(stored, _), [_, Type::I32, words @ ..]) => {
                are_words(words, stored.fragment().words())
            }
            (Matrix::LoadRows { .. }, [Type::I32]) => matches!(ty, Type::I32 | Type::Words(2 | 4)),
            (Matrix::StoreRows { .. }, [_, _, ..]) => are_words(args, args.len()),
            (Matrix::Sync { .. }, []) => ty == Type::Void,
            (Matrix::Warpgroup(product), [words @ .., Type::I64, Type::Bool, Type::I32, Type::I32]) => {
                let a: &[_] = if product.a_in_registers { &[Type::I32; 4] } else { &[Type::I64] };
                words.strip_suffix(a).is_some_and(|sums| are_words(sums, product.registers()))
                    && ty == Type::of_words(product.registers())
            }
            (Matrix::Issue(_), _) => Issued::are_well_typed(args) && ty == Type::Void,
            (Matrix::CopyToTensorMemory(_), _) => are_words(args, 5) && ty == Type::Void,
            (Matrix::Locate(_), [Type::I32]) => ty == Type::I32,
            (Matrix::IsWholeBlock, []) => ty == Type::Bool,
            _ => false,
        }
    }
}

impl Cooperative {
    pub(super) fn has_effect(self) -> bool {
        match self {
            Cooperative::Store { .. } => true,
            Cooperative::Gather(_) | Cooperative::Scatter | Cooperative::Load { .. } => false,
            Cooperative::MultiplyAdd | Cooperative::Fill | Cooperative::Elementwise(_) => false,
        }
    }

    pub(super) fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Cooperative::Load { access, .. } | Cooperative::Store { access, .. } => Some(access),
            Cooperative::Gather(_) | Cooperative::Scatter | Cooperative::MultiplyAdd => None,
            Cooperative::Fill | Cooperative::Elementwise(_) => None,
        }
    }

    pub(super) fn is_well_typed(self, args: &[Type], ty: Type) -> bool {
        use Type::{I32, Matrix, Void};
        match (self, args, ty) {
            (Cooperative::Gather(_), _, Matrix(matrix)) => args == vec![I32; matrix.fragment().words()],
            (Cooperative::Scatter, [Matrix(matrix)], _) => ty == Type::of_words(matrix.fragment().words()),
            (Cooperative::Load { .. }, [_, I32], Matrix(_)) => true,
            (Cooperative::Store { .. }, [_, I32, Matrix(_)], Void) => true,
            (Cooperative::Fill, [I32], Matrix(_)) => true,
            (Cooperative::Elementwise(_), &[a, b], Matrix(_)) => a == ty && b == ty,
            (Cooperative::MultiplyAdd, [Matrix(a), Matrix(b), Matrix(c)], Matrix(d)) => {
                [a.role, b.role, c.role] == [Role::A, Role::B, Role::Sum] && *c == d
            }
            _ => false,
        }
    }
}
