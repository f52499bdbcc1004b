//! Copies of vectors and matrices between the host and the device.

use abi::memory::copy::{CopySide, Extent, Memcpy3d};
use abi::memory::pointer::Pointer;
use client::driver::{cuMemcpy3D_v2, cuMemcpy3DAsync_v2};

use super::prelude::*;
use crate::status::{Error, Status};

/// Where a call's source lies, and where its target.
type Direction = [fn(Pointer) -> CopySide; 2];

const SET: Direction = [CopySide::host, CopySide::device];
const GET: Direction = [CopySide::device, CopySide::host];

// A vector is a matrix of one row.
calls! {
    #[export_with_64(cublasSetVector[SET], cublasGetVector[GET])]
    fn vector[direction: Direction](n: Int, bytes: Int, from: Pointer, incx: Int, to: Pointer, incy: Int) -> Result {
        matrix(direction, 1, n, bytes, from, incx, to, incy)
    }

    #[export_with_64(cublasSetVectorAsync[SET], cublasGetVectorAsync[GET])]
    fn vector_async[direction: Direction](
        n: Int, bytes: Int, from: Pointer, incx: Int, to: Pointer, incy: Int, stream: Handle,
    ) -> Result {
        matrix_async(direction, 1, n, bytes, from, incx, to, incy, stream)
    }

    #[export_with_64(cublasSetMatrix[SET], cublasGetMatrix[GET])]
    fn matrix[direction: Direction](
        rows: Int, columns: Int, bytes: Int, from: Pointer, lda: Int, to: Pointer, ldb: Int,
    ) -> Result {
        Transfer { direction, rows, columns, bytes, from, lda, to, ldb }.run(|copy| cuMemcpy3D_v2(copy))
    }

    #[export_with_64(cublasSetMatrixAsync[SET], cublasGetMatrixAsync[GET])]
    fn matrix_async[direction: Direction](
        rows: Int, columns: Int, bytes: Int, from: Pointer, lda: Int, to: Pointer, ldb: Int, stream: Handle,
    ) -> Result {
        Transfer { direction, rows, columns, bytes, from, lda, to, ldb }.run(|copy| cuMemcpy3DAsync_v2(copy, stream))
    }
}

struct Transfer {
    direction: Direction,
    rows: Int,
    columns: Int,
    /// Of an element.
    bytes: Int,
    from: Pointer,
    lda: Int,
    to: Pointer,
    ldb: Int,
}

impl Transfer {
    fn run(self, copy: impl FnOnce(&Memcpy3d) -> client::Result) -> Result {
        let Transfer { direction: [source, target], rows, columns, bytes, from, lda, to, ldb } = self;
        if rows < 0 || columns < 0 {
            return Err(invalid("a size is negative"));
        }
        if bytes <= 0 || lda <= 0 || ldb <= 0 {
            return Err(invalid("an element's size, an increment or a leading dimension is not positive"));
        }
        if rows == 0 || columns == 0 {
            return Ok(());
        }
        let in_bytes = |elements: Int| elements.saturating_mul(bytes).cast_unsigned();
        let description = if columns == 1 || lda == rows && ldb == rows {
            Memcpy3d::linear(target(to), source(from), in_bytes(rows.saturating_mul(columns)))
        } else {
            let height = columns.cast_unsigned();
            Memcpy3d {
                from: CopySide { pitch: in_bytes(lda), height, ..source(from) },
                to: CopySide { pitch: in_bytes(ldb), height, ..target(to) },
                extent: Extent { width: in_bytes(rows), height, depth: 1 },
            }
        };
        let copied = client::context::current().and_then(|_| copy(&description));
        copied.map_err(|status| Error::from(status).into_status(Status::MappingError))
    }
}
