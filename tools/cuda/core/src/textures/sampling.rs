//! What a `CUDA_TEXTURE_DESC` means for a descriptor.

use abi::textures::sampling::{AddressMode, FilterMode, Sampling, SamplingFlags};
use abi::{Known, Raw};
use ptxvk_translator::texture::{self, Element, Filter, Mipmaps};

use super::texels::{Source, Texels};
use crate::error::{Result, require};

/// The most anisotropy and the shortcuts between levels are bounds on quality, which one exact sample keeps.
pub fn apply(sampling: &Sampling, texels: &mut Texels) -> Result {
    let flags = sampling.flags.known()?;
    let descriptor = &mut texels.descriptor;
    descriptor.normalized_read |= !flags.contains(SamplingFlags::READ_AS_INTEGER);
    descriptor.normalized_coordinates = flags.contains(SamplingFlags::NORMALIZED_COORDINATES);
    // No other format has a form in sRGB.
    descriptor.srgb = flags.contains(SamplingFlags::SRGB)
        && descriptor.element == Element::U8
        && descriptor.normalized_read;

    let is_seamless = flags.contains(SamplingFlags::SEAMLESS_CUBEMAP);
    match &mut descriptor.cube {
        Some(cube) => cube.seamless = is_seamless,
        None => require(!is_seamless, "only a cube can be seamless")?,
    }
    if let Some(mipmaps) = &mut descriptor.mipmaps {
        require(descriptor.normalized_coordinates, "a texture with mipmaps needs normalised coordinates")?;
        mipmaps.filter = filter(sampling.level_filter)?;
        mipmaps.bias = level_of_detail(sampling.level_bias) as i16;
        mipmaps.lowest = level_of_detail(sampling.lowest_level) as u16;
        mipmaps.highest = level_of_detail(sampling.highest_level) as u16;
    }

    // Linear memory has no filter and no address modes. Past its ends lie zeros.
    if texels.source == Source::Linear {
        descriptor.sampler.address = [texture::AddressMode::Border; 3];
        return Ok(());
    }
    descriptor.sampler.filter = filter(sampling.filter)?;
    for (mode, given) in std::iter::zip(&mut descriptor.sampler.address, sampling.address_modes) {
        *mode = address_mode(given)?;
    }
    if descriptor.sampler.address.contains(&texture::AddressMode::Border) {
        descriptor.border = sampling.border;
    }
    Ok(())
}

fn filter(mode: Raw<FilterMode>) -> Result<Filter> {
    Ok(match mode.known()? {
        FilterMode::Point => Filter::Nearest,
        FilterMode::Linear => Filter::Linear,
    })
}

fn address_mode(mode: Raw<AddressMode>) -> Result<texture::AddressMode> {
    Ok(match mode.known()? {
        AddressMode::Wrap => texture::AddressMode::Wrap,
        AddressMode::Clamp => texture::AddressMode::Clamp,
        AddressMode::Mirror => texture::AddressMode::Mirror,
        AddressMode::Border => texture::AddressMode::Border,
    })
}

fn level_of_detail(levels: f32) -> f32 {
    (levels * f32::from(Mipmaps::ONE_LEVEL)).round_ties_even()
}
