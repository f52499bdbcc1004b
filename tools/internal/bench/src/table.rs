//! Tables in Markdown, aligned so that they can also be read in a terminal.

use std::fmt;

/// The first row is the heading.
pub struct Table(Vec<Vec<String>>);

impl Table {
    /// One without rows.
    pub fn new(heading: impl IntoIterator<Item = impl ToString>) -> Table {
        let mut table = Table(Vec::new());
        table.push(heading);
        table
    }

    /// Cells that the row lacks are empty.
    pub fn push(&mut self, row: impl IntoIterator<Item = impl ToString>) {
        self.0.push(row.into_iter().map(|cell| cell.to_string()).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let width_of = |column| self.0.iter().filter_map(|row| row.get(column)).map(String::len).max();
        let widths: Vec<_> = (0..).map_while(width_of).map(|width| width.max(3)).collect();
        let rule: Vec<_> = widths.iter().map(|&width| "-".repeat(width)).collect();
        for row in [&self.0[0], &rule].into_iter().chain(&self.0[1..]) {
            for (column, &width) in widths.iter().enumerate() {
                let cell = row.get(column).map_or("", String::as_str);
                if column == 0 {
                    write!(out, "| {cell:<width$} ")?
                } else {
                    write!(out, "| {cell:>width$} ")?
                }
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
}

/// Of the values above zero: one empty kernel would otherwise make it zero.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<_> = values.into_iter().filter(|&value| value > 0.0).map(f64::ln).collect();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

/// A cell for a figure that may be missing.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

/// A cell for a ratio that may be missing.
pub fn ratio(value: Option<f64>) -> String {
    or_dash(value.map(|value| format!("{value:.2}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_short_rows_are_filled() {
        let mut table = Table::new(["kernel", "n"]);
        table.push(["a", "1234"]);
        table.push(["b"]);
        let lines = ["| kernel |    n |", "| ------ | ---- |", "| a      | 1234 |", "| b      |      |", ""];
        assert_eq!(table.to_string(), lines.join("\n"));
    }

    #[test]
    fn a_mean_leaves_out_zeros() {
        assert_eq!(ratio(geometric_mean([2.0, 0.0, 8.0])), "4.00");
        assert_eq!(ratio(geometric_mean([0.0])), "-");
    }
}
