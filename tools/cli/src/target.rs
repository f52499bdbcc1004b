//! What `--target` names: a profile, or a device in a file that `ptxvk devices --json` wrote.

use std::path::Path;

use ptxvk_launch_file::input;
use ptxvk_translator::Target;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone)]
pub struct Profile {
    /// As the user gave it.
    pub name: String,
    pub target: Target,
}

/// What is read of the report of `ptxvk devices`.
#[derive(Deserialize)]
#[serde(expecting = "an object with `devices`")]
struct Listing {
    devices: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(expecting = "a device")]
struct Listed {
    index: usize,
    name: String,
    /// Null for a device that could not be used.
    target: Option<Value>,
}

impl Profile {
    /// A profile's name wins over a file's.
    pub fn find(name: &str) -> Result<Profile, String> {
        let target = match name.parse() {
            Ok(target) => target,
            Err(_) if Path::new(name).exists() => read(Path::new(name), None)?,
            Err(why) => match name.rsplit_once('#') {
                Some((path, index)) => read(Path::new(path), Some(index))?,
                None => return Err(format!("{why}; or name a file that `ptxvk devices --json` wrote")),
            },
        };
        Ok(Profile { name: name.to_owned(), target })
    }

    /// Text that another process parses to the same target. A file will not do: it may be a pipe, and the
    /// process may change its folder.
    pub fn for_child(&self) -> String {
        if Target::PROFILES.contains(&self.name.as_str()) {
            self.name.clone()
        } else {
            serde_json::json!(self.target).to_string()
        }
    }
}

fn read(path: &Path, index: Option<&str>) -> Result<Target, String> {
    let text = input::read_text(path)?;
    parse(&text, index).map_err(|why| format!("cannot take a target from {}: {why}", path.display()))
}

fn parse(text: &str, index: Option<&str>) -> Result<Target, String> {
    if text.contains('\0') {
        return Err("it is binary, or UTF-16 without a byte order mark; save it as UTF-8".to_owned());
    }
    let listing: Listing = serde_json::from_str(text)
        .map_err(|error| format!("it is not what `ptxvk devices --json` writes: {error}"))?;
    let device = choose(&listing.devices, index)?;
    let Some(target @ Value::Object(_)) = &device.target else {
        return Err(format!("`{}` has no `target`, so ptxvk could not use it", device.name));
    };
    target.to_string().parse()
}

/// The device with this index, or else the only one that ptxvk could use.
fn choose<'a>(devices: &'a [Listed], index: Option<&str>) -> Result<&'a Listed, String> {
    let names: Vec<_> =
        devices.iter().map(|device| format!("#{} for {}", device.index, device.name)).collect();
    let advice = format!("end the file's name with {}", names.join(", or "));
    let usable: Vec<_> = devices.iter().filter(|device| device.target.is_some()).collect();
    match (index, &usable[..]) {
        (_, []) => Err("it lists no device that ptxvk could use".to_owned()),
        (None, [only]) => Ok(only),
        (None, _) => Err(format!("it lists several devices; {advice}")),
        (Some(index), _) => devices
            .iter()
            .find(|device| index.parse() == Ok(device.index))
            .ok_or_else(|| format!("it has no device #{index}; {advice}")),
    }
}
