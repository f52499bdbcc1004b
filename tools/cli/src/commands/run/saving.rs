//! `run --save`

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use ptxvk_launch_file::{Array, Job, Memory, image, input};

use crate::args::{Common, Run};
use crate::files::Outputs;

fn array_path(folder: &Path, memory: &Memory) -> PathBuf {
    folder.join(format!("{}.npy", memory.name))
}

fn picture_path(folder: &Path, memory: &Memory, with_pictures: bool) -> Option<PathBuf> {
    (with_pictures || memory.is_image).then(|| folder.join(format!("{}.png", memory.name)))
}

/// Before anything runs, so that no result is lost.
pub fn check(job: &Job, folder: &Path, with_pictures: bool, common: &Common) -> Result<(), String> {
    let mut seen = HashSet::new();
    let outputs = Outputs::new(common);
    for memory in job.memories() {
        let name = &memory.name;
        let file = format!("{name}.npy");
        if Path::new(&file).file_name().is_none_or(|last| last != file.as_str()) {
            return Err(format!("`{name}` cannot be saved, since it is not a plain file name"));
        }
        if !seen.insert(name) {
            return Err(format!(
                "a buffer and a variable are both called `{name}`, and cannot both be saved"
            ));
        }
        outputs.check(&array_path(folder, memory))?;
        picture_path(folder, memory, with_pictures).iter().try_for_each(|path| outputs.check(path))?;
    }
    Ok(())
}

pub fn save(
    job: &Job,
    results: &[Array],
    folder: &Path,
    with_pictures: bool,
    common: &Common,
) -> Result<(), String> {
    let mut outputs = Outputs::new(common);
    for (memory, array) in job.memories().zip(results) {
        outputs.add(&array_path(folder, memory), array.to_npy());
        if let Some(path) = picture_path(folder, memory, with_pictures)
            && let Some(png) = image::to_png(array)
        {
            outputs.add(&path, png);
        }
    }
    outputs.commit()
}

/// A folder below `root` for each of several launch files: its path without the extension, from the folder that holds
/// them all. One's results must not replace another's inputs either.
pub fn folders(
    paths: &[PathBuf],
    root: &Path,
    args: &Run,
    common: &Common,
) -> Result<HashMap<PathBuf, PathBuf>, String> {
    let resolve = |path: &PathBuf| path.canonicalize().map_err(|error| input::cannot_read(path, error));
    let resolved: Vec<_> = paths.iter().map(resolve).collect::<Result<_, _>>()?;
    let holds_all = |folder: &&Path| resolved.iter().all(|path| path.starts_with(folder));
    let top = resolved[0].ancestors().skip(1).find(holds_all).unwrap_or(Path::new(""));
    let folder_of = |path: &PathBuf| root.join(path.strip_prefix(top).unwrap_or(path).with_extension(""));
    let folders: HashMap<_, _> = paths.iter().cloned().zip(resolved.iter().map(folder_of)).collect();

    // One that cannot be read says so when its turn comes.
    let read =
        |path: &Path| Job::from_file_with(path, args.stored.path.as_deref(), &common.link, |_| {}).ok();
    let mut wanted = Vec::new();
    for path in paths {
        for memory in read(path).iter().flat_map(Job::memories) {
            wanted.push(array_path(&folders[path], memory));
            wanted.extend(picture_path(&folders[path], memory, args.png));
        }
    }
    wanted.iter().try_for_each(|path| Outputs::new(common).check(path))?;
    Ok(folders)
}
