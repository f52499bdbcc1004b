//! Runs programs with what `setup` has unpacked. That comes from newer Debians than the system's, so each program
//! starts through the dynamic loader and the C library that came with it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::NamedTempFile;

use crate::Result;
use crate::compilers::Driver;

/// What `timeout` exits with when the time is up.
const TIMED_OUT: i32 = 124;

pub struct Installation {
    drivers: Root,
    tools: Root,
    timeout_seconds: u32,
}

/// Packages of one Debian, unpacked.
struct Root {
    folder: PathBuf,
    libraries: PathBuf,
    loader: PathBuf,
}

impl Root {
    fn open(folder: PathBuf) -> Result<Root> {
        let libraries = folder.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
        let mut entries = fs::read_dir(&libraries).into_iter().flatten().flatten();
        let loader = entries.find(|entry| entry.file_name().to_string_lossy().starts_with("ld-linux"));
        let Some(loader) = loader else {
            return Err(
                format!("{} has no dynamic loader; run `tools/dev compilers`", folder.display()).into()
            );
        };
        Ok(Root { folder, libraries, loader: loader.path() })
    }

    fn library(&self, name: &str) -> Result<PathBuf> {
        // `setup` puts our own mock at the top.
        let places = [self.libraries.join(name), self.folder.join(name)];
        Ok(places.into_iter().find(|path| path.exists()).ok_or(format!("this Debian has no {name}"))?)
    }
}

impl Installation {
    pub fn open(folder: &Path, timeout_seconds: u32) -> Result<Installation> {
        let folder = std::path::absolute(folder)?;
        let drivers = Root::open(folder.join("drivers"))?;
        let tools = Root::open(folder.join("tools"))?;
        Ok(Installation { drivers, tools, timeout_seconds })
    }

    /// Those of the packages that hold the compilers.
    pub fn versions(&self) -> Result<String> {
        let mut versions = Vec::new();
        for root in [&self.drivers, &self.tools] {
            let list = root.folder.join("packages.txt");
            let text = fs::read_to_string(&list).map_err(|error| format!("{}: {error}", list.display()))?;
            let wanted =
                text.lines().filter(|line| line.starts_with("mesa-vulkan") || line.starts_with("spirv"));
            versions.extend(wanted.map(|line| line.replace('\t', " ")));
        }
        Ok(versions.join(", "))
    }

    /// `spirv-val`, `spirv-opt`, `spirv-cross` or `glslangValidator`.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = self.loader(&self.tools);
        command.arg(self.tools.folder.join("usr/bin").join(name));
        command
    }

    /// Runs this program again, with only that driver and this variable, and returns what it prints.
    pub fn run_on_driver(&self, driver: &Driver, variable: &str, value: &str) -> Result<String> {
        // Debian's own manifest may name the system's copy of the library.
        let library = self.drivers.library(&format!("libvulkan_{}.so", driver.library))?;
        let description = json!({ "library_path": library, "api_version": "1.3.0" });
        let manifest = NamedTempFile::with_suffix(".json")?;
        fs::write(&manifest, json!({ "file_format_version": "1.0.0", "ICD": description }).to_string())?;

        let mut command = self.loader(&self.drivers);
        command.arg("--preload").arg(self.drivers.library(driver.mock)?);
        command.arg(std::env::current_exe()?);
        command.envs(driver.chip.iter().copied());
        command.env("VK_DRIVER_FILES", manifest.path());
        command.env("VK_LOADER_LAYERS_DISABLE", "~all~");
        command.env("MESA_SHADER_CACHE_DISABLE", "true");
        command.env(variable, value);
        self.output(&mut command)
    }

    /// What a command prints. It is an error if it fails, crashes or runs out of time.
    pub fn output(&self, command: &mut Command) -> Result<String> {
        let output = command.output().map_err(|error| format!("cannot run `timeout`: {error}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr) + String::from_utf8_lossy(&output.stdout);
        match output.status.code() {
            Some(0) => Ok(String::from_utf8(output.stdout)?),
            Some(TIMED_OUT) => Err(format!("it had not ended after {} seconds", self.timeout_seconds).into()),
            Some(_) => Err(format!("it refused, with {}: {}", output.status, complaint.trim()).into()),
            None => Err(format!("it crashed, with {}: {}", output.status, complaint.trim()).into()),
        }
    }

    /// The user's settings for Vulkan and Mesa would change the results, so the environment is empty.
    fn loader(&self, root: &Root) -> Command {
        let mut command = Command::new("timeout");
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_else(|| OsString::from("/usr/bin")));
        command.stdin(Stdio::null());
        command.arg("--foreground").arg(self.timeout_seconds.to_string());
        command.arg(&root.loader).arg("--library-path").arg(&root.libraries);
        command
    }
}
