//! Recovers the interpolator's tables from known results, and writes them into the `ptxvk-shaders` crate.
//!
//! The argument is a folder of `*.period.xz` files, which `tests/approx/README.md` describes.

mod observe;
mod solve;

use std::fmt::Write;
use std::path::Path;

use ptxvk_fit::{Result, recorded};

const OUTPUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shaders/src/tables/fitted.rs");

const HEADER: &str = "\
//! Written by `cargo run --release -p ptxvk-fit -- FOLDER`; do not edit.
//!
//! These coefficients were solved from the outputs of ptx-math, Benjamin Carleton's model of NVIDIA's
//! approximate instructions (`bcarlet/ptx-math` on GitHub, MIT licence), which he compared with sm_70 and
//! sm_75 GPUs on every input.

use super::{Table, row};
";

fn main() -> Result<()> {
    let [folder] = &std::env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        return Err("give one argument: the folder that holds the `*.period.xz` files".into());
    };
    let mut text = HEADER.to_owned();
    for period in &observe::PERIODS {
        let opcode = period.opcode;
        let table = period
            .observe(&recorded::period(Path::new(folder), opcode)?)
            .and_then(|rows| solve::table(&rows))
            .map_err(|error| format!("cannot fit `{opcode}`: {error}"))?;
        println!("{opcode}: {} rows, bias {}", table.rows.len(), table.bias);
        writeln!(
            text,
            "\npub const {}: Table = Table {{ bias: {}, rows: &[",
            opcode.to_uppercase(),
            table.bias
        )?;
        for rows in table.rows.chunks(3) {
            let cells = rows.iter().map(|[c0, c1, c2]| format!(" row({c0:9}, {c1:6}, {c2:6}),"));
            writeln!(text, "   {}", cells.collect::<String>())?;
        }
        text += "] };\n";
    }
    Ok(std::fs::write(OUTPUT, text)?)
}
