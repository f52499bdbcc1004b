//! What is kept of translating and compiling: in memory, and on disk between processes.
//!
//! An entry on disk that is damaged, or cannot be written, costs only time.

use std::fs;
use std::hash::Hash;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use ptxvk_translator::description::Description;
use ptxvk_translator::{self as translator, Options};
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::gpu::lock;

/// Values that are slow to make. A thread waits only for the key that it wants.
pub struct Memo<K, V>(Mutex<FxHashMap<K, Arc<Mutex<Option<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    /// A failure is not remembered.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let slot = lock(&self.0).entry(key).or_default().clone();
        let mut value = lock(&slot);
        match &*value {
            Some(known) => Ok(known.clone()),
            None => Ok(value.insert(make()?).clone()),
        }
    }

    /// The value, if it has been made. It does not wait for that.
    pub fn get(&self, key: &K) -> Option<V> {
        let slot = lock(&self.0).get(key)?.clone();
        slot.try_lock().ok()?.clone()
    }

    pub fn values(&self) -> Vec<V> {
        lock(&self.0).values().filter_map(|slot| lock(slot).clone()).collect()
    }
}

#[derive(Clone)]
pub struct Cache(pub Option<PathBuf>);

pub type Key = [u8; 32];

/// A hash of some parts, and of the translator's own sources.
pub fn key<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
    let add = |hash: Sha256, part: &[u8]| hash.chain_update(part.len().to_le_bytes()).chain_update(part);
    parts.into_iter().fold(Sha256::new_with_prefix(translator::BUILD), add).finalize().into()
}

impl Cache {
    fn path(&self, key: Key) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join("kernels").join(hex::encode(key)))
    }

    /// An entry starts with the hash of the rest.
    pub fn read(&self, key: Key) -> Option<Vec<u8>> {
        let file = fs::read(self.path(key)?).ok()?;
        let (sum, contents) = file.split_first_chunk::<32>()?;
        (self::key([&key, contents]) == *sum).then(|| contents.to_vec())
    }

    /// An entry appears whole, so that processes can share the cache.
    pub fn write(&self, key: Key, contents: &[u8]) -> Option<()> {
        let path = self.path(key)?;
        let folder = path.parent()?;
        let mut file =
            fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder)).ok()?;
        file.write_all(&[&self::key([&key, contents]), contents].concat()).ok()?;
        file.persist(path).ok().map(drop)
    }
}

/// A module's text, whose kernels are translated as they are needed.
#[derive(Clone)]
pub struct Source {
    pub module: Arc<translator::Module>,
    pub options: Options,
    pub cache: Cache,
    /// Of the texts.
    pub key: Key,
}

impl Source {
    pub fn new(module: Arc<translator::Module>, options: Options, cache: Cache) -> Source {
        let texts = module.texts().flat_map(|(name, text)| [name.as_bytes(), text.as_bytes()]);
        // It decides what a description says of the texts.
        let keeps_lone_name = [u8::from(module.typed().sources.keeps_lone_name)];
        let key = key(texts.chain([&keeps_lone_name[..]]));
        Source { module, options, cache, key }
    }

    pub fn translate(&self, kernel: &str, options: &Options) -> Result<translator::Kernel> {
        self.cached("translation", kernel, options, || self.module.translate(kernel, options))
    }

    /// See [`translator::Module::check`].
    pub fn check(&self, kernel: &str) -> Result<Description> {
        let check = || Ok(translator::Kernel::new(Vec::new(), self.module.check(kernel, &self.options)?));
        Ok(self.cached("interface", kernel, &self.options, check)?.description)
    }

    /// An entry is the description, a zero, and the SPIR-V. It lacks the module's data, which every kernel would repeat.
    fn cached(
        &self,
        kind: &str,
        kernel: &str,
        options: &Options,
        make: impl FnOnce() -> std::result::Result<translator::Kernel, translator::Error>,
    ) -> Result<translator::Kernel> {
        let key = key([&self.key, kind.as_bytes(), kernel.as_bytes(), format!("{options:?}").as_bytes()]);
        let stored = self.cache.read(key).and_then(|entry| {
            let (json, spirv) = entry.split_at(entry.iter().position(|&byte| byte == 0)?);
            let mut description = Description::from_json(str::from_utf8(json).ok()?).ok()?;
            description.data = self.module.data_for(options).clone();
            Some(translator::Kernel::new(bytemuck::pod_collect_to_vec(&spirv[1..]), description))
        });
        if let Some(stored) = stored {
            return Ok(stored);
        }
        let made = make()?;
        let mut description = made.description.clone();
        description.data = Arc::default();
        let json = description.to_json();
        self.cache.write(key, &[json.as_bytes(), &[0], bytemuck::cast_slice(&made.spirv)].concat());
        Ok(made)
    }
}
