//! What a context's kernels have printed, between their end and the next call that shows it.

use parking_lot::Mutex;
use ptxvk_translator::printing::Printed;

use crate::log;
use crate::settings::Printer;

/// Output, in the order in which its launches ended.
#[derive(Default)]
pub struct Output(Mutex<Vec<u8>>);

impl Output {
    pub fn add(&self, printed: Printed) {
        self.0.lock().extend(printed.bytes);
        if printed.dropped_calls > 0 {
            let calls = printed.dropped_calls;
            log::warn(format_args!("the `printf` buffer was full, and {calls} calls printed nothing"));
        }
    }

    pub fn show(&self, printer: &Printer) {
        let bytes = std::mem::take(&mut *self.0.lock());
        if !bytes.is_empty() {
            printer(&bytes);
        }
    }
}
