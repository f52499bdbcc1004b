//! The parsers, by the names of their folders in `seeds`. Each may refuse any bytes, and must panic on none.

use std::fs;
use std::path::Path;

use ptxvk::parsers;
use ptxvk_translator::printing::{self, Argument, Printed};
use ptxvk_translator::{DiagnosticKind, Error, Module, Options};

/// Where each parser has a folder of sound input, and of input that it has once failed on.
pub const SEEDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/seeds");

/// Tells whether the parser accepts the bytes.
pub fn parse(parser: &str, bytes: &[u8]) -> bool {
    match parser {
        "ptx" => ptx(&String::from_utf8_lossy(bytes)).inspect_err(assert_blames_input).is_ok(),
        "launch" => launch_file(bytes).expect("there is room for temporary files"),
        "fatbin" => ptxvk_fatbin::modules(bytes, 89).is_ok(),
        "recording" => parsers::recording(bytes),
        "npy" => parsers::npy(bytes),
        "printf" => printf(bytes),
        _ => panic!("there is no parser `{parser}`"),
    }
}

/// Goes on through every pass, since a text that parses can still be absurd.
fn ptx(text: &str) -> Result<(), Error> {
    let module = Module::parse("k.ptx", text)?;
    module.diagnostics();
    module.kernel_names().try_for_each(|name| module.translate(name, &Options::default()).map(drop))
}

fn assert_blames_input(error: &Error) {
    assert!(
        error.diagnostics.iter().all(|diagnostic| diagnostic.kind != DiagnosticKind::Internal),
        "{error}"
    );
}

fn launch_file(bytes: &[u8]) -> std::io::Result<bool> {
    let folder = tempfile::tempdir()?;
    for seed in ["ptx/k.ptx", "npy/x.npy"].map(|name| Path::new(SEEDS).join(name)) {
        fs::copy(&seed, folder.path().join(seed.file_name().unwrap_or_default()))?;
    }
    let path = folder.path().join("launch.toml");
    fs::write(&path, bytes).map(|()| parsers::launch_file(&path))
}

/// The bytes serve as a log that a kernel has overwritten, and as a format whose arguments are its own last bytes.
fn printf(bytes: &[u8]) -> bool {
    Printed::default().read(&bytemuck::pod_collect_to_vec(bytes));
    let mut words = bytes.as_rchunks().1.iter().rev().cycle().map(|&word| u64::from_le_bytes(word));
    let printed = printing::format(bytes, |_| match words.next().unwrap_or(0) {
        bits if bits % 7 == 0 => Argument::Text(bits.to_string().into_bytes()),
        bits if bits % 7 == 1 => Argument::Short(bits as u32),
        bits => Argument::Bits(bits),
    });
    !printed.is_empty()
}
