//! NumPy's `.npy` files.

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use crate::array::Array;
use crate::number::{Class, Element};

/// How one of NumPy's items is held: as so many elements.
struct Item {
    element: Element,
    parts: u64,
    is_complex: bool,
    is_big_endian: bool,
}

impl Item {
    /// None for Python's objects, for numbers that no device has, and for records that would need their bytes swapped.
    fn of(dtype: &DType) -> Option<Item> {
        let bytes = dtype.num_bytes()?;
        let opaque =
            Item { element: Element::BYTE, parts: bytes as u64, is_complex: false, is_big_endian: false };
        let is_little_endian = |part: &DType| Item::of(part).is_some_and(|item| !item.is_big_endian);
        let ty = match dtype {
            DType::Plain(ty) => ty,
            DType::Array(_, inner) => return is_little_endian(inner).then_some(opaque),
            DType::Record(fields) => {
                return fields.iter().all(|field| is_little_endian(&field.dtype)).then_some(opaque);
            }
        };
        let (class, parts) = match ty.type_char() {
            TypeChar::Uint | TypeChar::Bool => (Class::Unsigned, 1),
            TypeChar::Int | TypeChar::TimeDelta | TypeChar::DateTime => (Class::Signed, 1),
            TypeChar::Float => (Class::Float, 1),
            TypeChar::Complex => (Class::Float, 2),
            // This is how bf16 is saved.
            TypeChar::RawData if bytes == 2 => (Class::Unsigned, 1),
            TypeChar::RawData | TypeChar::ByteStr => return Some(opaque),
            _ => return None,
        };
        Some(Item {
            element: Element::new(class, bytes / parts)?,
            parts: parts as u64,
            is_complex: parts == 2,
            is_big_endian: ty.endianness() == Endianness::Big,
        })
    }
}

impl Array {
    /// From the bytes of a `.npy` file. A complex number or a record adds a last dimension, for its parts or its bytes.
    pub fn from_npy(mut file: &[u8]) -> Result<Array, String> {
        check_header(file)?;
        let header =
            NpyHeader::from_reader(&mut file).map_err(|error| format!("it is not a .npy file ({error})"))?;
        let Some(Item { element, parts, is_complex, is_big_endian }) = Item::of(&header.dtype()) else {
            return Err(format!("a device has nothing like its type, {}", header.dtype().descr()));
        };
        let item_bytes = parts * element.bytes as u64;
        let mut shape = header.shape().to_vec();
        let size = shape.iter().fold(item_bytes, |size, &length| size.saturating_mul(length));
        if size != file.len() as u64 {
            return Err(format!("its header promises {size} bytes of data, and it has {}", file.len()));
        }
        let mut bytes = match header.order() {
            Order::Fortran if size > 0 => in_c_order(file, &shape, item_bytes as usize),
            _ => file.to_vec(),
        };
        if is_big_endian {
            bytes.chunks_mut(element.bytes).for_each(<[u8]>::reverse);
        }
        shape.extend((parts != 1).then_some(parts));
        Ok(Array { element, shape, is_complex, bytes })
    }

    /// The bytes of a `.npy` file.
    pub fn to_npy(&self) -> Vec<u8> {
        let Element { class, bytes } = self.element;
        let ty = match class {
            Class::Float if self.is_complex => format!("<c{}", 2 * bytes),
            Class::Float => format!("<f{bytes}"),
            Class::Unsigned if bytes == 1 => "|u1".to_owned(),
            Class::Signed if bytes == 1 => "|i1".to_owned(),
            Class::Unsigned => format!("<u{bytes}"),
            Class::Signed => format!("<i{bytes}"),
        };
        let dtype = DType::Plain(ty.parse().expect("NumPy has every element type"));
        let shape = &self.shape[..self.shape.len() - usize::from(self.is_complex)];
        let options = npyz::WriteOptions::new_header_only().dtype(dtype).shape(shape);
        let mut file = options.writer(Vec::new()).write_header_only().expect("writing to memory succeeds");
        file.extend(&self.bytes);
        file
    }
}

/// From the order in which the first index runs fastest.
fn in_c_order(data: &[u8], shape: &[u64], item_bytes: usize) -> Vec<u8> {
    let mut axes = Vec::new();
    let mut stride = item_bytes;
    for length in shape.iter().map(|&length| length as usize).filter(|&length| length > 1) {
        axes.push((length, stride));
        stride *= length;
    }
    let mut ordered = Vec::with_capacity(data.len());
    for mut number in 0..data.len() / item_bytes {
        let mut offset = 0;
        for &(length, stride) in axes.iter().rev() {
            offset += number % length * stride;
            number /= length;
        }
        ordered.extend_from_slice(&data[offset..][..item_bytes]);
    }
    ordered
}

/// npyz trusts a header's length, and takes exponential time in its nesting.
fn check_header(file: &[u8]) -> Result<(), String> {
    /// That of a record with an array among its fields.
    const DEEPEST: usize = 4;

    let (length, rest) = match *file.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, low, high, ref rest @ ..] => (u16::from_le_bytes([low, high]).into(), rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ if file.starts_with(b"PK") => {
            return Err("it is an archive; save one array with `numpy.save`".to_owned());
        }
        _ => return Err("it is not a .npy file".to_owned()),
    };
    let header = rest.get(..length as usize).ok_or("it is cut off")?;
    let too_intricate =
        || Err("its type is too intricate; save its bytes, as `a.view(numpy.uint8)`".to_owned());
    let has_escapes = header.iter().any(|byte| b"\\\"".contains(byte));
    if length > u16::MAX.into() || (has_escapes && opened(header) > 2) {
        return too_intricate();
    }
    let mut depth: usize = 0;
    let outside_strings = header.split(|&byte| byte == b'\'').step_by(2).flatten();
    for byte in outside_strings {
        depth = (depth + usize::from(b"([{".contains(byte))).saturating_sub(b")]}".contains(byte).into());
        if depth > DEEPEST {
            return too_intricate();
        }
    }
    Ok(())
}

/// The brackets that a header opens. Where its strings have escapes or other quotes, only this bounds its nesting.
fn opened(header: &[u8]) -> usize {
    header.iter().filter(|byte| b"([{".contains(byte)).count()
}
