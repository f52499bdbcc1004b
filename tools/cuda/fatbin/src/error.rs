//! What can be wrong with a binary.

/// Why no PTX was found.
#[derive(Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "it holds machine code for NVIDIA's GPUs, and no PTX; build it with PTX for a virtual architecture, as in \
         `-gencode arch=compute_80,code=compute_80`"
    )]
    OnlyMachineCode,
    #[error("it embeds no CUDA code")]
    NoCode,
    #[error("it is damaged or cut off")]
    Damaged,
    #[error("its PTX unpacks to more than 256 MiB")]
    TooLarge,
}
