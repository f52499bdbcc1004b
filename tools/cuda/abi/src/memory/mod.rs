//! Allocations, pools and copies.
