//! State that a higher layer keeps with an object of a lower one, which need not know its type.

use std::any::Any;
use std::sync::Arc;

use parking_lot::RwLock;

/// At most one value of each type.
#[derive(Default)]
pub struct Attachments(RwLock<Vec<Arc<dyn Any + Send + Sync>>>);

impl Attachments {
    /// The value of a type, which is made on first use.
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        if let Some(known) = find(&self.0.read()) {
            return known;
        }
        let mut values = self.0.write();
        find(&values).unwrap_or_else(|| {
            let value = Arc::new(T::default());
            values.push(value.clone());
            value
        })
    }

    /// Lets go of all values, which may themselves hold the object that they are attached to.
    pub(crate) fn clear(&self) {
        let values = std::mem::take(&mut *self.0.write());
        drop(values);
    }
}

fn find<T: Any + Send + Sync>(values: &[Arc<dyn Any + Send + Sync>]) -> Option<Arc<T>> {
    values.iter().find(|value| value.is::<T>())?.clone().downcast().ok()
}
