//! Typed arrays, and NumPy's `.npy` files.

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use crate::number::{Class, Element, Number};

/// Elements of one type.
#[derive(Clone)]
pub struct Array {
    /// Their type.
    pub element: Element,
    /// Outermost first.
    pub shape: Vec<u64>,
    /// Little-endian, in C order.
    pub bytes: Vec<u8>,
}

impl Array {
    pub(crate) fn of(element: Element, values: &[Number]) -> Result<Array, String> {
        let encoded: Result<Vec<_>, _> = values.iter().map(|&value| element.encode(value)).collect();
        Ok(Array { element, shape: vec![values.len() as u64], bytes: encoded?.concat() })
    }

    /// Of its elements.
    pub fn count(&self) -> u64 {
        (self.bytes.len() / self.element.bytes) as u64
    }

    /// The bits of each element.
    pub fn bits(&self) -> impl Iterator<Item = u64> {
        self.bytes
            .chunks(self.element.bytes)
            .map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// From the bytes of a `.npy` file.
    pub fn from_npy(mut file: &[u8]) -> Result<Array, String> {
        check_header(file)?;
        let header =
            NpyHeader::from_reader(&mut file).map_err(|error| format!("it is not a .npy file ({error})"))?;
        let unsupported = || format!("its type {} is not a plain integer or float", header.dtype().descr());
        let DType::Plain(ty) = header.dtype() else { return Err(unsupported()) };
        let class = match ty.type_char() {
            TypeChar::Uint | TypeChar::Bool => Class::Unsigned,
            TypeChar::Int => Class::Signed,
            TypeChar::Float => Class::Float,
            _ => return Err(unsupported()),
        };
        let element = Element::new(class, ty.size_field() as usize).ok_or_else(unsupported)?;
        let shape = header.shape().to_vec();
        if header.order() == Order::Fortran && shape.iter().filter(|&&length| length > 1).count() > 1 {
            return Err("it is in Fortran order; save `numpy.ascontiguousarray` of it".to_owned());
        }
        let size = shape.iter().fold(element.bytes as u64, |size, &length| size.saturating_mul(length));
        if size != file.len() as u64 {
            return Err(format!("its header promises {size} bytes of data, and it has {}", file.len()));
        }
        let mut bytes = file.to_vec();
        if ty.endianness() == Endianness::Big {
            bytes.chunks_mut(element.bytes).for_each(<[u8]>::reverse);
        }
        Ok(Array { element, shape, bytes })
    }

    /// The bytes of a `.npy` file.
    pub fn to_npy(&self) -> Vec<u8> {
        let order = if self.element.bytes == 1 { '|' } else { '<' };
        let letter = match self.element.class {
            Class::Unsigned => 'u',
            Class::Signed => 'i',
            Class::Float => 'f',
        };
        let ty =
            format!("{order}{letter}{}", self.element.bytes).parse().expect("NumPy has every element type");
        let options = npyz::WriteOptions::new_header_only().dtype(DType::Plain(ty)).shape(&self.shape);
        let mut file = options.writer(Vec::new()).write_header_only().expect("writing to memory succeeds");
        file.extend(&self.bytes);
        file
    }
}

/// npyz trusts a header's length, and takes exponential time in its nesting. A plain array's has two brackets.
fn check_header(file: &[u8]) -> Result<(), String> {
    let (length, rest) = match *file.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, low, high, ref rest @ ..] => (u16::from_le_bytes([low, high]).into(), rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return Err("it is not a .npy file".to_owned()),
    };
    let header = rest.get(..length as usize).ok_or("it is cut off")?;
    if header.iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err("its type is not a plain integer or float".to_owned());
    }
    Ok(())
}
