//! Writes every instruction form as launch files, a folder for each batch, to run on another device.

use std::path::PathBuf;
use std::{fs, io};

use ptxvk_reference::forms::{BLOCK, ROWS, batches};

fn main() -> io::Result<()> {
    let root = PathBuf::from(std::env::args_os().nth(1).ok_or(io::Error::other("usage: forms DIR"))?);
    for (index, batch) in batches().iter().enumerate() {
        let folder = root.join(format!("{index:03}"));
        let operands: Vec<_> = batch.operands(0).into_iter().map(|bits| bits as i64).collect();
        let (results, grid) = (batch.results(), ROWS as u32 / BLOCK);
        let launch = format!(
            "module = \"kernel.ptx\"\n
[buffers.operands]\ntype = \"s64\"\nvalues = {operands:?}\n
[buffers.results]\ntype = \"u64\"\ncount = {results}\n
[[launch]]\nkernel = \"forms\"\ngrid = [{grid}]\nblock = [{BLOCK}]\nargs = [\"operands\", \"results\"]\n"
        );
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("kernel.ptx"), batch.ptx())?;
        fs::write(folder.join("launch.toml"), launch)?;
    }
    Ok(())
}
