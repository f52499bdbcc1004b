//! The transfer function of sRGB.
//!
//! CUDA does not say how exact that is. These steps in f32 define it for every device, within a millionth.

/// The linear intensity of a byte.
pub fn to_linear(byte: u8) -> f32 {
    match byte {
        // byte / 255 / 12.92
        ..=10 => f32::from(byte) * 0.000_303_527,
        u8::MAX => 1.0,
        _ => {
            // (byte / 255 + 0.055) / 1.055, to the power of 2.4
            let x = (f32::from(byte) + 14.025) * 0.003_717_127;
            let base = x * inverse_fifth_root(x);
            base * base * base
        }
    }
}

/// Newton's method, from a guess that scales the logarithm in a float's bits.
fn inverse_fifth_root(x: f32) -> f32 {
    let mut root = f32::from_bits(0x4c2c_0000 - x.to_bits() / 5);
    for _ in 0..3 {
        let square = root * root;
        let error = 1.0 - (x * root) * (square * square);
        root += 0.2 * root * error;
    }
    root
}
