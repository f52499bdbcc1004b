//! Loads and stores. An address of 32 bits is in shared memory, and one of 64 in global memory.

use super::{Type, Value, braces};

/// The most that one instruction moves.
const VECTOR_BYTES: u32 = 16;

impl<'w> Value<'w> {
    pub fn load(self, ty: Type) -> Self {
        self.load_vector(ty, 1)[0]
    }

    pub fn store(self, value: Value) {
        self.store_vector(&[value]);
    }

    /// The address must be aligned to their size, or to 16 bytes.
    pub fn load_vector(self, ty: Type, count: u32) -> Vec<Self> {
        self.load_with("", ty, count)
    }

    /// The same, of global memory that the kernel does not write.
    pub fn load_read_only(self, ty: Type, count: u32) -> Vec<Self> {
        self.load_with(".nc", ty, count)
    }

    /// The address must be aligned as for a load.
    pub fn store_vector(self, values: &[Value]) {
        self.access(values, |form, address, data| format!("st.{}{form} {address}, {data}", self.space()));
    }

    pub fn space(self) -> &'static str {
        if self.ty == Type::U32 { "shared" } else { "global" }
    }

    fn load_with(self, qualifier: &str, ty: Type, count: u32) -> Vec<Self> {
        let values = Vec::from_iter((0..count).map(|_| self.writer.register(ty)));
        self.access(&values, |form, address, data| {
            format!("ld.{}{qualifier}{form} {data}, {address}", self.space())
        });
        values
    }

    fn access(self, values: &[Value], instruction: impl Fn(String, String, String) -> String) {
        let ty = values[0].ty;
        for (part, offset) in
            values.chunks((VECTOR_BYTES / ty.bytes()) as usize).zip((0..).step_by(VECTOR_BYTES as usize))
        {
            let (vector, data) = match part {
                [value] => (String::new(), value.to_string()),
                _ => (format!(".v{}", part.len()), braces(part)),
            };
            let form = format!("{vector}.{}", ty.in_memory());
            self.writer.statement(instruction(form, format!("[{self}+{offset}]"), data));
        }
    }
}
