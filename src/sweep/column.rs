//! The typed columns of a sweep's table.
//!
//! `points.jsonl` and `summary.csv` store each cell as text that round-trips exactly. A column's type is declared, not
//! inferred from that text, so it is the same for computed points and for those read from an earlier attempt.

/// The declared type of a column's cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    Boolean,
    Integer,
    Float,
    Text,
}

/// The cells of one column of a sweep, one for each point.
#[derive(Clone, Debug, PartialEq)]
pub enum SweepColumn {
    /// Booleans, of which none is missing.
    Boolean(Vec<bool>),
    /// Integers, of which none is missing.
    Integer(Vec<i64>),
    /// Floats, or integers of which some are missing. A missing cell is NaN.
    Float(Vec<f64>),
    /// Text, or booleans of which some are missing. A missing cell is empty.
    Text(Vec<String>),
}

impl SweepColumn {
    /// Decodes stored cells, of which the empty ones are missing.
    pub(super) fn decode(column_type: ColumnType, cells: &[&str]) -> Self {
        let decode_booleans = || cells.iter().map(|cell| cell.parse().ok()).collect::<Option<_>>().map(Self::Boolean);
        let decode_integers = || cells.iter().map(|cell| cell.parse().ok()).collect::<Option<_>>().map(Self::Integer);
        let decode_float = |cell: &&str| if cell.is_empty() { Some(f64::NAN) } else { cell.parse().ok() };
        let decode_floats = || cells.iter().map(decode_float).collect::<Option<_>>().map(Self::Float);
        let column = match column_type {
            ColumnType::Boolean => decode_booleans().or_else(decode_floats),
            ColumnType::Integer => decode_integers().or_else(decode_floats),
            ColumnType::Float => decode_floats(),
            ColumnType::Text => None,
        };
        column.unwrap_or_else(|| Self::Text(cells.iter().map(|&cell| cell.into()).collect()))
    }
}
