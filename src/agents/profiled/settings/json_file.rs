//! Edits a settings file in JSON.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::{Edit, Table};
use crate::agents::installed::to_node;

/// `None` if the edit changes nothing.
pub(super) fn edited(text: &str, edit: &Edit) -> Result<Option<String>> {
    // This check limits the depth, and its error names the line.
    if !text.trim().is_empty() {
        serde_json::from_str::<Value>(text)?;
    }
    let document = CstRootNode::parse(text, &ParseOptions::default())?;
    let mut root = document.object_value_or_create().context(tr!("it holds no JSON object"))?;
    Ok(edit.apply(&mut root)?.then(|| document.to_string()))
}

impl Table for CstObject {
    fn keys(&self) -> Vec<String> {
        self.properties().iter().filter_map(|property| property.name()?.decoded_value().ok()).collect()
    }

    fn table(&mut self, key: &str) -> Option<Box<dyn Table + '_>> {
        Some(Box::new(self.object_value_or_create(key)?))
    }

    fn items(&self, key: &str) -> Option<Vec<Value>> {
        self.array_value(key)?.elements().iter().map(CstNode::to_serde_value).collect()
    }

    fn push(&mut self, key: &str, item: &Value) -> Option<()> {
        self.array_value_or_create(key)?.append(to_node(item));
        Some(())
    }

    fn remove_item(&mut self, key: &str, index: usize) {
        if let Some(item) = self.array_value(key).and_then(|list| list.elements().into_iter().nth(index)) {
            item.remove();
        }
    }

    fn insert(&mut self, key: &str, value: &Value) -> Option<()> {
        self.append(key, to_node(value));
        Some(())
    }

    fn remove(&mut self, key: &str) {
        if let Some(property) = self.get(key) {
            property.remove();
        }
    }
}
