//! The calls of this group that are not implemented.

use crate::prelude::*;

refused! {}
