//! A launch's parameters as one block of bytes.

use ptxvk_translator::description::Parameter;

use crate::error::{Error, Result};

/// The size of the block: up to the end of the last parameter.
pub fn parameter_bytes(parameters: &[Parameter]) -> usize {
    parameters.last().map_or(0, |last| (last.offset + last.size) as usize)
}

/// Each parameter's part of a block.
pub fn split<'a>(parameters: &[Parameter], block: &'a [u8]) -> Result<Vec<&'a [u8]>> {
    let wanted = parameter_bytes(parameters);
    if block.len() != wanted {
        return Err(Error::Invalid(format!("the parameters take {wanted} bytes, not {}", block.len())));
    }
    let part = |parameter: &Parameter| &block[parameter.offset as usize..][..parameter.size as usize];
    Ok(parameters.iter().map(part).collect())
}

/// The block that holds an argument for each parameter.
pub fn join_parameters(parameters: &[Parameter], arguments: &[Vec<u8>]) -> Result<Vec<u8>> {
    if !parameters.iter().map(|parameter| parameter.size as usize).eq(arguments.iter().map(Vec::len)) {
        return Err(Error::Invalid("the arguments do not have the sizes of the parameters".to_owned()));
    }
    let mut block = vec![0; parameter_bytes(parameters)];
    for (parameter, argument) in parameters.iter().zip(arguments) {
        block[parameter.offset as usize..][..argument.len()].copy_from_slice(argument);
    }
    Ok(block)
}
