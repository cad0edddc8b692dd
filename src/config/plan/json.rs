//! Parses JSON into TOML's syntax tree, with spans, so that one reader and its errors serve both formats.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use crate::config::ConfigError;
use crate::config::source::Source;

fn syntax_help() -> &'static str {
    tr!("JSON has double quotes, no comments, and no comma before a closing bracket")
}

pub fn table(source: &Source) -> Result<DeTable<'_>, ConfigError> {
    // This first parse also limits the nesting depth.
    serde_json::from_str::<serde_json::Value>(&source.text).map_err(|error| {
        let line: usize =
            source.text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let at = (line + error.column()).saturating_sub(1);
        source.locate(at..at, ConfigError::new(tr!("invalid JSON: %{error}", error), syntax_help()))
    })?;
    object(source, source.text.trim())
}

fn object<'a>(source: &'a Source, text: &'a str) -> Result<DeTable<'a>, ConfigError> {
    let pairs = serde_json::Deserializer::from_str(text)
        .deserialize_map(Pairs)
        .map_err(|error| invalid_part(source, text, &error))?;
    let mut table = DeTable::new();
    for (key, written) in pairs.into_iter().filter(|(_, written)| written.get() != "null") {
        let name = spanned(source, key.get(), string(source, key.get())?.into());
        if table.insert(name, value(source, written.get())?).is_some() {
            return Err(invalid_part(source, key.get(), &tr!("this key is given twice")));
        }
    }
    Ok(table)
}

fn value<'a>(source: &'a Source, text: &'a str) -> Result<Spanned<DeValue<'a>>, ConfigError> {
    let value = match text.as_bytes()[0] {
        b'{' => DeValue::Table(object(source, text)?),
        b'"' => DeValue::String(string(source, text)?.into()),
        b'[' => {
            let items: Vec<&RawValue> =
                serde_json::from_str(text).map_err(|error| invalid_part(source, text, &error))?;
            DeValue::Array(
                items.into_iter().map(|item| value(source, item.get())).collect::<Result<DeArray, _>>()?,
            )
        }
        _ => DeValue::parse(text)
            .map_err(|_| invalid_part(source, text, &tr!("a list cannot hold null")))?
            .into_inner(),
    };
    Ok(spanned(source, text, value))
}

fn string(source: &Source, text: &str) -> Result<String, ConfigError> {
    serde_json::from_str(text).map_err(|error| invalid_part(source, text, &error))
}

/// `part` is a slice of the source's text.
fn spanned<T>(source: &Source, part: &str, value: T) -> Spanned<T> {
    let start = part.as_ptr().addr() - source.text.as_ptr().addr();
    Spanned::new(start..start + part.len(), value)
}

fn invalid_part(source: &Source, part: &str, problem: &dyn fmt::Display) -> ConfigError {
    let error = ConfigError::new(problem.to_string(), tr!("a plan in JSON has the shape of one in TOML"));
    source.locate(spanned(source, part, ()).span(), error)
}

/// Collects an object's keys and values as slices of the source.
struct Pairs;

impl<'de> Visitor<'de> for Pairs {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(tr!("an object"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
