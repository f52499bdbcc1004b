//! The shape of a pitched copy.

/// Rows of bytes that lie at one distance from each other in the source, and at another in the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// The bytes of each.
    pub width: u64,
    /// How many there are.
    pub count: u64,
    /// The bytes from the start of one to the next, in the source. Zero repeats one row.
    pub from_pitch: u64,
    /// The same in the target.
    pub to_pitch: u64,
}

impl Rows {
    /// A plain copy.
    pub fn one(width: u64) -> Rows {
        Rows { width, count: 1, from_pitch: width, to_pitch: width }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.width == 0 || self.count == 0
    }

    /// The bytes from the start of the first row to the end of the last. There must be a row.
    pub(crate) fn extent(self, pitch: u64) -> u64 {
        (self.count - 1).saturating_mul(pitch).saturating_add(self.width)
    }

    /// The same bytes as one row, if there are no gaps.
    pub(crate) fn joined(self) -> Rows {
        let has_gaps = self.from_pitch != self.width || self.to_pitch != self.width;
        if has_gaps { self } else { Rows::one(self.width * self.count) }
    }

    /// Whether a row of the target overlaps another, or one of the source, if the two start at these addresses. There
    /// must be a row, and all must lie in memory.
    pub(crate) fn overlap(self, from: u64, to: u64) -> bool {
        if self.count > 1 && self.to_pitch < self.width {
            return true;
        }
        if from + self.extent(self.from_pitch) <= to || to + self.extent(self.to_pitch) <= from {
            return false;
        }
        // The rows of both sides ascend, so one pass over them finds any pair.
        let (mut source_row, mut target_row) = (0, 0);
        while source_row < self.count && target_row < self.count {
            let source = from + source_row * self.from_pitch;
            let target = to + target_row * self.to_pitch;
            if source.abs_diff(target) < self.width {
                return true;
            }
            if source < target { source_row += 1 } else { target_row += 1 }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_is_found_exactly() {
        for code in 0..3 * 3 * 6 * 6 * 24_u64 {
            let rows = Rows {
                width: 1 + code % 3,
                count: 1 + code / 3 % 3,
                from_pitch: code / 9 % 6,
                to_pitch: code / 54 % 6,
            };
            let (from, to) = (12, code / 324);
            let bytes = |start: u64, pitch: u64| -> Vec<u64> {
                (0..rows.count)
                    .flat_map(|row| (0..rows.width).map(move |byte| start + row * pitch + byte))
                    .collect()
            };
            let (read, written) = (bytes(from, rows.from_pitch), bytes(to, rows.to_pitch));
            let clashes =
                |(index, byte): (usize, &u64)| read.contains(byte) || written[..index].contains(byte);
            assert_eq!(rows.overlap(from, to), written.iter().enumerate().any(clashes), "{rows:?} to {to}");
        }
    }
}
