//! The only writer of TOML: builds the text of a model, or edits one and keeps its comments.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use toml_edit::visit_mut::{VisitMut, visit_table_like_kv_mut};
use toml_edit::{DocumentMut, Item, Key, KeyMut, Table, TableLike};

use super::{TomlValue, document};
use crate::error::{Error, Result, Source};

/// The top-level keys whose entries are tables with names that the user chooses.
const NAMED_TABLE_KINDS: [&str; 4] = ["population", "projection", "stimulus", "measure"];

/// The editable text of a model, which `Display` gives. New tables have one key per line, so an error can point at it.
///
/// ```
/// use rheobase::internals::model::{Model, ModelDocument};
///
/// let mut document = ModelDocument::default();
/// document.append_table(&["population", "cells"])?.set("model", "input").set("size", 3_i64);
/// assert_eq!(document.to_string(), "[population.cells]\nmodel = \"input\"\nsize = 3\n");
/// assert_eq!(Model::parse(&document.to_string())?.units(), 3);
/// # Ok::<(), rheobase::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ModelDocument {
    toml: DocumentMut,
    /// No table has a greater position in the text.
    last_position: isize,
}

impl ModelDocument {
    /// Parses the TOML syntax only; the model is not validated.
    pub fn parse(source: &Arc<Source>) -> Result<Self> {
        let parsed = source.text.parse::<DocumentMut>();
        let toml = parsed.map_err(|error| document::make_syntax_error(source, error.message(), error.span()))?;
        Ok(Self { toml, last_position: source.text.len() as isize })
    }

    /// Builds a document from its top-level keys. Tables such as `[run]` and `[population.NAME]` get headers, and
    /// deeper ones stay inline.
    pub fn from_entries(entries: impl IntoIterator<Item = (String, TomlValue)>) -> Self {
        let mut toml = DocumentMut::new();
        for (key, value) in entries {
            let mut item = expand_inline_table(Item::Value(value.0));
            if let Some(parent) = item.as_table_mut().filter(|_| NAMED_TABLE_KINDS.contains(&key.as_str())) {
                parent.iter_mut().for_each(|(_, child)| *child = expand_inline_table(std::mem::take(child)));
                parent.set_implicit(!parent.is_empty());
            }
            toml.insert(&key, item);
        }
        Self { toml, last_position: 0 }
    }

    /// Splits a dotted key such as `population."a b".size`. Gives `None` for invalid syntax.
    pub fn parse_key_path(text: &str) -> Option<Vec<String>> {
        Some(Key::parse(text).ok()?.iter().map(|key| key.get().into()).collect())
    }

    /// A copy of the value or table at `path`.
    pub fn get_value(&self, path: &[&str]) -> Option<TomlValue> {
        self.find_item(path)?.clone().into_value().ok().map(TomlValue::strip_decoration)
    }

    /// The keys of the table at `path` in order, or none if there is no such table.
    pub fn list_keys(&self, path: &[&str]) -> Vec<&str> {
        let table = self.find_item(path).and_then(Item::as_table_like);
        table.into_iter().flat_map(|table| table.iter().map(|(key, _)| key)).collect()
    }

    fn find_item(&self, path: &[&str]) -> Option<&Item> {
        path.iter().try_fold(self.toml.as_item(), |item, key| item.get(key))
    }

    /// The top-level table.
    pub fn edit_root(&mut self) -> TableEditor<'_> {
        TableEditor(self.toml.as_table_mut())
    }

    /// The table at `path`, which must exist.
    pub fn edit_table(&mut self, path: &[&str]) -> Result<TableEditor<'_>> {
        path.iter().try_fold(self.edit_root(), |table, key| table.into_child(key)).ok_or_else(|| report_missing(path))
    }

    /// Adds an empty table at the end of the text, with any missing parents. It replaces an existing entry at `path`.
    pub fn append_table(&mut self, path: &[&str]) -> Result<TableEditor<'_>> {
        let (name, parents) = path.split_last().ok_or_else(|| report_missing(path))?;
        let (mut table, mut implicit_table) = (Table::new(), Table::new());
        self.last_position += 1;
        table.set_position(Some(self.last_position));
        implicit_table.set_implicit(true);
        let mut parent = self.edit_root();
        for key in parents {
            if !parent.contains_key(key) {
                parent.0.insert(key, Item::Table(implicit_table.clone()));
            }
            parent = parent.into_child(key).ok_or_else(|| report_missing(parents))?;
        }
        Ok(parent.attach_table(name, DetachedTable(Item::Table(table))))
    }

    /// Replaces the value of each key `file` that is in `new_paths`.
    pub fn replace_file_paths(&mut self, new_paths: &HashMap<&str, String>) {
        FilePathReplacer(new_paths).visit_document_mut(&mut self.toml);
    }
}

impl fmt::Display for ModelDocument {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.toml.fmt(formatter)
    }
}

fn expand_inline_table(item: Item) -> Item {
    item.into_table().map_or_else(|value| value, Item::Table)
}

fn report_missing(path: &[&str]) -> Error {
    Error::system(format!("the model has no table `{}` to edit", path.join(".")))
}

/// A table outside any document, with its comments and formatting. The default is empty.
#[derive(Clone, Debug)]
pub struct DetachedTable(Item);

impl Default for DetachedTable {
    fn default() -> Self {
        Self(toml_edit::table())
    }
}

/// Edits one table of a [`ModelDocument`], whether it has a header, is inline or is made of dotted keys.
pub struct TableEditor<'a>(&'a mut dyn TableLike);

impl<'a> TableEditor<'a> {
    /// Whether `key` has a value or a table.
    pub fn contains_key(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// The keys, in order.
    pub fn list_keys(&self) -> Vec<&str> {
        self.0.iter().map(|(key, _)| key).collect()
    }

    /// Sets `key` at its existing position, or else at the end. The comment after an old value is dropped.
    pub fn set(&mut self, key: &str, value: impl Into<TomlValue>) -> &mut Self {
        let was_value = self.0.get(key).is_some_and(Item::is_value);
        *self.0.entry(key).or_insert(Item::None) = Item::Value(value.into().0);
        if let Some(mut key) = self.0.key_mut(key).filter(|_| !was_value) {
            key.fmt();
        }
        self
    }

    /// Like [`set`](Self::set), but keeps the whitespace and the comment around an old value.
    pub fn set_keeping_comment(&mut self, key: &str, TomlValue(mut value): TomlValue) {
        if let Some(old_value) = self.0.get(key).and_then(Item::as_value) {
            *value.decor_mut() = old_value.decor().clone();
        }
        self.set(key, TomlValue(value));
    }

    /// Removes `key` and gives its value. The time is linear in the number of keys.
    pub fn remove(&mut self, key: &str) -> Option<TomlValue> {
        self.0.remove(key)?.into_value().ok().map(TomlValue::strip_decoration)
    }

    /// The table under `key`, if there is one.
    pub fn into_child(self, key: &str) -> Option<Self> {
        self.0.get_mut(key)?.as_table_like_mut().map(Self)
    }

    /// Empties the table in linear time, and gives the tables that it held by name.
    pub fn detach_tables(&mut self) -> HashMap<String, DetachedTable> {
        let tables = self.0.iter_mut().filter(|(_, item)| item.is_table_like());
        let tables = tables.map(|(name, item)| (name.get().into(), DetachedTable(std::mem::take(item)))).collect();
        self.0.clear();
        tables
    }

    /// Adds `table` under `name`, and gives its editor. A new table is written after its siblings.
    pub fn attach_table(self, name: &str, table: DetachedTable) -> Self {
        self.0.insert(name, table.0);
        self.into_child(name).expect("the table was just inserted")
    }
}

struct FilePathReplacer<'a>(&'a HashMap<&'a str, String>);

impl VisitMut for FilePathReplacer<'_> {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        match item.as_str().filter(|_| key.get() == "file").and_then(|path| self.0.get(path)) {
            Some(new_path) => *item = toml_edit::value(new_path),
            None => visit_table_like_kv_mut(self, key, item),
        }
    }
}
