//! What one executable or shared library says of its needs.

use std::path::{Path, PathBuf};

use object::read::elf::{Dyn, ElfFile64};
use object::{Endianness, Object, ObjectSymbol, ReadRef, elf};

/// What a program with a static runtime is told.
pub const STATIC_RUNTIME: &str = "has NVIDIA's runtime library linked statically, which needs undocumented parts of \
    NVIDIA's driver; build it with `-cudart shared`";

/// The compiler's constructors call this for each module.
const REGISTRATION: &str = "__cudaRegisterFatBinary";

pub struct Needs {
    /// `DT_NEEDED`
    pub libraries: Vec<String>,
    /// `DT_RPATH` and `DT_RUNPATH`
    pub folders: Vec<PathBuf>,
    /// The symbols that it must find in other files.
    pub imports: Vec<String>,
    /// Whether it registers modules with a runtime that it does not import.
    pub has_static_runtime: bool,
}

impl Needs {
    /// None unless the file is a sound ELF of 64 bits.
    pub fn of<'a>(path: &Path, data: impl ReadRef<'a>) -> Option<Needs> {
        let file = ElfFile64::<Endianness, _>::parse(data).ok()?;
        let is_import = |symbol: &object::read::elf::ElfSymbol64<'a, '_, _, _>| {
            symbol.is_undefined() && !symbol.is_weak()
        };
        let names = file.dynamic_symbols().filter(is_import).filter_map(|symbol| symbol.name().ok());
        let imports: Vec<String> = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        // An object file has no imports yet.
        let is_linked = file.kind() != object::ObjectKind::Relocatable;
        let registers_modules = file.section_by_name(".nvFatBinSegment").is_some();
        let has_static_runtime =
            is_linked && registers_modules && !imports.iter().any(|name| name == REGISTRATION);
        let mut needs = Needs { libraries: Vec::new(), folders: Vec::new(), imports, has_static_runtime };

        let endian = file.endian();
        let sections = file.elf_section_table();
        let Some((entries, link)) = sections.dynamic(endian, data).ok()? else { return Some(needs) };
        let strings = sections.strings(endian, data, link).ok()?;
        let origin = path.parent().unwrap_or(path).to_string_lossy();
        for entry in entries {
            let text = || strings.get(entry.val32(endian)?).ok().map(String::from_utf8_lossy);
            match entry.tag32(endian) {
                Some(elf::DT_NEEDED) => needs.libraries.push(text()?.into_owned()),
                Some(elf::DT_RPATH | elf::DT_RUNPATH) => {
                    let list = text()?.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
                    needs.folders.extend(std::env::split_paths(&list));
                }
                _ => {}
            }
        }
        Some(needs)
    }
}
