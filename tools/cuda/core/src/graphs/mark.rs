//! What an event stands for after it was recorded in a capture: a set of nodes, and no point on the device.

use parking_lot::Mutex;

use crate::event::Event;
use crate::graphs::dag::Link;

#[derive(Clone)]
pub(super) struct Mark {
    /// The capture's id.
    pub capture: u64,
    pub nodes: Vec<Link>,
    /// Whether a node records the event too. Such an event is an ordinary one again when the capture has ended.
    pub is_external: bool,
}

#[derive(Default)]
struct Slot(Mutex<Option<Mark>>);

impl Mark {
    pub fn of(event: &Event) -> Option<Mark> {
        event.attached::<Slot>().0.lock().clone()
    }

    pub fn put_on(self, event: &Event) {
        *event.attached::<Slot>().0.lock() = Some(self);
    }

    /// For when the event is recorded on the device.
    pub fn clear(event: &Event) {
        *event.attached::<Slot>().0.lock() = None;
    }
}
