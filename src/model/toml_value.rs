//! A value to write into a [`ModelDocument`](super::ModelDocument).

use std::fmt;

use toml_edit::{Array, InlineTable, Value};

use crate::table::ColumnKey;

/// A TOML value. A string is quoted and escaped, so no text can add a key. `Display` gives the TOML.
#[derive(Clone, Debug)]
pub struct TomlValue(pub(super) Value);

impl TomlValue {
    /// Parses one value and keeps its formatting. The error is the parser's message.
    pub fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|error: toml_edit::TomlError| error.message().into())
    }

    /// A number with exactly these digits. One that overflows TOML becomes a string, which a model evaluates.
    pub fn from_digits(digits: &str) -> Self {
        Self::parse(digits).ok().filter(Self::is_number).unwrap_or_else(|| digits.into())
    }

    /// A string in double quotes on one line, whereas `From<&str>` selects the style with the fewest escapes.
    pub fn from_escaped_text(text: &str) -> Self {
        // TOML has JSON's escapes, and also needs one for DEL.
        let literal = serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f");
        Self::parse(&literal).unwrap_or_else(|_| text.into())
    }

    /// An array on one line.
    pub fn from_elements(elements: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self(elements.into_iter().map(|element| element.into().0).collect())
    }

    /// An array with at most ten elements on each line.
    pub fn from_wrapped_elements(elements: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        const ELEMENTS_PER_LINE: usize = 10;
        let mut array: Array = elements.into_iter().map(|element| element.into().0).collect();
        if array.len() > ELEMENTS_PER_LINE {
            array.iter_mut().step_by(ELEMENTS_PER_LINE).for_each(|element| element.decor_mut().set_prefix("\n  "));
            array.set_trailing_comma(true);
            array.set_trailing("\n");
        }
        Self(array.into())
    }

    /// An inline table.
    pub fn from_entries(entries: impl IntoIterator<Item = (impl AsRef<str>, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (toml_edit::Key::new(key.as_ref()), value.0));
        Self(InlineTable::from_iter(entries).into())
    }

    /// The elements of an array, without the whitespace and comments around them.
    pub fn list_elements(&self) -> Option<Vec<Self>> {
        Some(self.0.as_array()?.iter().map(|element| Self::strip_decoration(element.clone())).collect())
    }

    /// The keys and values of a table.
    pub fn list_entries(&self) -> Option<Vec<(String, Self)>> {
        Some(self.0.as_inline_table()?.iter().map(|(key, value)| (key.into(), Self(value.clone()))).collect())
    }

    /// The content of a string.
    pub fn as_str(&self) -> Option<&str> {
        self.0.as_str()
    }

    /// Whether it is `true` or `false`.
    pub fn is_boolean(&self) -> bool {
        self.0.is_bool()
    }

    /// Whether it is an integer.
    pub fn is_integer(&self) -> bool {
        self.0.is_integer()
    }

    /// Whether it is an integer or a float.
    pub fn is_number(&self) -> bool {
        self.0.is_integer() || self.0.is_float()
    }

    pub(super) fn strip_decoration(mut value: Value) -> Self {
        value.decor_mut().clear();
        Self(value)
    }
}

impl fmt::Display for TomlValue {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

macro_rules! impl_from_scalar {
    ($($scalar:ty),*) => {$(
        impl From<$scalar> for TomlValue {
            fn from(scalar: $scalar) -> Self {
                Self(scalar.into())
            }
        }
    )*};
}

impl_from_scalar!(bool, i64, f64, &str, &String, String);

impl From<usize> for TomlValue {
    fn from(count: usize) -> Self {
        i64::try_from(count).map_or_else(|_| count.to_string().into(), Self::from)
    }
}

impl From<&ColumnKey> for TomlValue {
    fn from(column: &ColumnKey) -> Self {
        match column {
            ColumnKey::Name(name) => name.into(),
            &ColumnKey::Number(number) => number.into(),
        }
    }
}
