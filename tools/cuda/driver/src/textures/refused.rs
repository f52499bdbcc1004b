//! The calls with 32-bit sizes and pointers.

use crate::prelude::*;

refused! {
    2000: cuArrayCreate cuArrayGetDescriptor cuArray3DCreate cuArray3DGetDescriptor cuTexRefSetAddress cuTexRefGetAddress;
    2020: cuTexRefSetAddress2D;
}
