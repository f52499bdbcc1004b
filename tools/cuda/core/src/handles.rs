//! The one table of all objects that a program can name.
//!
//! No handle is ever used twice, so a stale one is refused, and so is one for an object of another kind.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use abi::{Handle, Status};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::error::{Error, Result};

static TABLE: RwLock<Table> = RwLock::new(Table {
    entries: FxHashMap::with_hasher(FxBuildHasher),
    owned: FxHashMap::with_hasher(FxBuildHasher),
});

struct Table {
    entries: FxHashMap<Handle, Entry>,
    /// The objects that end with each owner.
    owned: FxHashMap<Handle, FxHashSet<Handle>>,
}

struct Entry {
    owner: Handle,
    object: Arc<dyn Any + Send + Sync>,
}

/// A kind of object.
pub trait Object: Any + Send + Sync + Sized {
    /// What messages call it.
    const NAME: &str;
    /// The code for a handle that names no such object.
    const INVALID: Status = Status::INVALID_HANDLE;

    /// The object that a handle names, if it is of this kind.
    fn look_up(handle: Handle) -> Option<Arc<Self>> {
        let object = TABLE.read().entries.get(&handle)?.object.clone();
        object.downcast().ok()
    }

    /// The same, or a refusal.
    fn find(handle: Handle) -> Result<Arc<Self>> {
        Self::look_up(handle).ok_or_else(|| absent::<Self>(handle))
    }

    /// Makes a handle stale. The object lives on while anything uses it.
    fn remove(handle: Handle) -> Result<Arc<Self>> {
        let object = Self::find(handle)?;
        // Of two threads that destroy one object, one is too late.
        let entry = TABLE.write().remove(handle);
        entry.map(|_| object).ok_or_else(|| absent::<Self>(handle))
    }
}

fn absent<T: Object>(handle: Handle) -> Error {
    Error::new(T::INVALID, format_args!("{handle:?} is no {}, or has been destroyed", T::NAME))
}

impl Table {
    fn remove(&mut self, handle: Handle) -> Option<Entry> {
        let entry = self.entries.remove(&handle)?;
        if let Some(siblings) = self.owned.get_mut(&entry.owner) {
            siblings.remove(&handle);
            if siblings.is_empty() {
                self.owned.remove(&entry.owner);
            }
        }
        Some(entry)
    }
}

/// A handle that is greater than all before it.
pub fn fresh() -> Handle {
    // Like a pointer's, its low bits are clear, and it is not among the small numbers that name default streams.
    const FIRST: usize = 0x1000;
    const STEP: usize = 16;
    static NEXT: AtomicUsize = AtomicUsize::new(FIRST);
    Handle(NEXT.fetch_add(STEP, Ordering::Relaxed))
}

/// Lets a handle name an object, until it is removed or its owner ends. The owner may be null.
pub fn insert<T: Object>(handle: Handle, owner: Handle, object: Arc<T>) {
    let mut table = TABLE.write();
    let replaced = table.remove(handle);
    table.entries.insert(handle, Entry { owner, object });
    if !owner.is_null() {
        table.owned.entry(owner).or_default().insert(handle);
    }
    // An object's destructor may come back to the table.
    drop(table);
    drop(replaced);
}

/// The objects of one kind that end with an owner, oldest first.
pub fn owned_by<T: Object>(owner: Handle) -> Vec<Arc<T>> {
    let mut handles: Vec<_> = TABLE.read().owned.get(&owner).into_iter().flatten().copied().collect();
    handles.sort();
    handles.into_iter().filter_map(T::look_up).collect()
}

/// Removes all that an owner owns, and all that those own.
pub fn remove_owned_by(owner: Handle) {
    let mut table = TABLE.write();
    let mut removed = Vec::new();
    let mut owners = vec![owner];
    while let Some(owner) = owners.pop() {
        for handle in table.owned.remove(&owner).unwrap_or_default() {
            removed.extend(table.entries.remove(&handle));
            owners.push(handle);
        }
    }
    // An object's destructor may come back to the table.
    drop(table);
    drop(removed);
}
