//! Edits a settings file in TOML.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, TableLike};

use super::{Edit, Table};

/// `None` if the edit changes nothing.
pub(super) fn edited(text: &str, edit: &Edit) -> Result<Option<String>> {
    let mut document: DocumentMut = text.parse()?;
    let mut loose_comments = String::new();
    let root =
        TomlTable { table: document.as_table_mut(), is_inline: false, loose_comments: &mut loose_comments };
    if !edit.apply(&mut { root })? {
        return Ok(None);
    }
    Ok(Some(format!("{document}{loose_comments}")))
}

struct TomlTable<'a> {
    table: &'a mut dyn TableLike,
    is_inline: bool,
    /// The person's comments above the tables that were removed. They go to the end of the file.
    loose_comments: &'a mut String,
}

fn to_toml(value: &Value) -> Option<toml_edit::Value> {
    toml::Value::try_from(value).ok()?.to_string().parse().ok()
}

impl Table for TomlTable<'_> {
    fn keys(&self) -> Vec<String> {
        self.table.iter().map(|(key, _)| key.to_owned()).collect()
    }

    fn table(&mut self, key: &str) -> Option<Box<dyn Table + '_>> {
        if !self.table.contains_key(key) {
            let mut table = toml_edit::Table::new();
            table.set_implicit(true);
            self.table.insert(key, Item::Table(table));
        }
        let item = self.table.get_mut(key)?;
        let is_inline = item.is_inline_table();
        Some(Box::new(TomlTable {
            table: item.as_table_like_mut()?,
            is_inline,
            loose_comments: self.loose_comments,
        }))
    }

    fn items(&self, key: &str) -> Option<Vec<Value>> {
        let list = self.table.get(key)?.clone().into_value().ok()?.decorated("", "").to_string();
        Vec::deserialize(toml::de::ValueDeserializer::parse(&list).ok()?).ok()
    }

    fn push(&mut self, key: &str, item: &Value) -> Option<()> {
        let empty = if item.is_object() && !self.is_inline {
            Item::ArrayOfTables(ArrayOfTables::new())
        } else {
            toml_edit::value(Array::new())
        };
        match (self.table.entry(key).or_insert(empty), to_toml(item)?) {
            (Item::ArrayOfTables(tables), toml_edit::Value::InlineTable(item)) => {
                tables.push(item.into_table());
            }
            (list, item) => list.as_array_mut()?.push(item),
        }
        Some(())
    }

    fn remove_item(&mut self, key: &str, index: usize) {
        match self.table.get_mut(key) {
            Some(Item::ArrayOfTables(tables)) => {
                let above = tables.get(index).and_then(|table| table.decor().prefix()?.as_str());
                self.loose_comments.extend(above.filter(|text| text.contains('#')));
                tables.remove(index);
            }
            Some(Item::Value(toml_edit::Value::Array(list))) => drop(list.remove(index)),
            _ => {}
        }
    }

    fn insert(&mut self, key: &str, value: &Value) -> Option<()> {
        self.table.insert(key, Item::Value(to_toml(value)?));
        Some(())
    }

    fn remove(&mut self, key: &str) {
        self.table.remove(key);
    }
}
