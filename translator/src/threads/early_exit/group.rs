//! Who is kept together, and for what.

use crate::threads::convergent::Convergent;
use crate::threads::padding::Padding;
use crate::threads::uniformity::Level;

#[derive(Clone, Copy)]
pub struct Group {
    pub level: Level,
    pub convergent: Convergent,
    /// Whether no later pass has to prove the convergent operations uniform again.
    pub is_final: bool,
    /// Given only if it leaves the group some thread.
    pub padding: Option<Padding>,
}

impl Group {
    pub fn block(convergent: Convergent) -> Group {
        Group { level: Level::Block, convergent, is_final: false, padding: None }
    }
}
