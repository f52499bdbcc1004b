//! PNG files as arrays of (height, width) or (height, width, channels).

use png::{BitDepth, ColorType, Transformations};

use crate::array::Array;
use crate::number::{Class, Element};

const LARGEST_IMAGE: usize = 1 << 30;

pub(crate) fn from_png(file: &[u8]) -> Result<Array, String> {
    let mut decoder = png::Decoder::new(std::io::Cursor::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(|error| format!("it is not a PNG file ({error})"))?;
    let size = reader.output_buffer_size().filter(|&size| size <= LARGEST_IMAGE);
    let mut bytes = vec![0; size.ok_or(format!("it unpacks to more than {} GiB", LARGEST_IMAGE >> 30))?];
    let frame = reader.next_frame(&mut bytes).map_err(|error| error.to_string())?;
    let element = Element { class: Class::Unsigned, bytes: frame.bit_depth as usize / 8 };
    bytes.chunks_mut(element.bytes).for_each(<[u8]>::reverse);
    let channels = Some(frame.color_type.samples() as u64).filter(|&channels| channels > 1);
    Ok(Array {
        element,
        shape: [frame.height.into(), frame.width.into()].into_iter().chain(channels).collect(),
        is_complex: false,
        bytes,
    })
}

/// None unless it has the shape of an image, and holds u8, u16, or floats, which count from 0 to 1.
pub fn to_png(array: &Array) -> Option<Vec<u8>> {
    let (&[height, width], channels) = array.shape.split_first_chunk()?;
    let colours = match channels {
        [] | [1] => ColorType::Grayscale,
        [2] => ColorType::GrayscaleAlpha,
        [3] => ColorType::Rgb,
        [4] => ColorType::Rgba,
        _ => return None,
    };
    let (depth, samples): (_, Vec<u8>) = match (array.element.class, array.element.bytes) {
        (Class::Unsigned, 1) => (BitDepth::Eight, array.bytes.clone()),
        (Class::Unsigned, 2) => {
            (BitDepth::Sixteen, array.bits().flat_map(|bits| (bits as u16).to_be_bytes()).collect())
        }
        (Class::Float, _) => (
            BitDepth::Eight,
            array.bits().map(|bits| (array.element.decode(bits).to_f64() * 255.0).round() as u8).collect(),
        ),
        _ => return None,
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width.try_into().ok()?, height.try_into().ok()?);
    encoder.set_color(colours);
    encoder.set_depth(depth);
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&samples).and_then(|()| writer.finish()))
        .ok()?;
    Some(file)
}
