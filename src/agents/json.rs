//! Reads agents' JSON, whose shapes change between versions: a missing field is an empty one.

use std::cell::Cell;
use std::fmt;

use regex::Captures;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::text::pattern;

/// A value takes up to a hundred times the memory of its text, so a limit on bytes is not enough.
const MAX_VALUES: usize = 500_000;

/// The part of a value that is worth building. For a list, it stands for each element.
pub enum Wanted {
    All,
    /// These fields whole, and these in part.
    Fields(&'static [&'static str], &'static [(&'static str, Wanted)]),
}

pub fn parse(bytes: &[u8]) -> Option<Value> {
    parse_part(bytes, &Wanted::All)
}

pub fn parse_part(bytes: &[u8], wanted: &Wanted) -> Option<Value> {
    let build = |bytes: &[u8]| {
        let mut input = serde_json::Deserializer::from_slice(bytes);
        let value = Builder { wanted, room: &Cell::new(MAX_VALUES) }.deserialize(&mut input).ok()?;
        input.end().ok().map(|()| value)
    };
    build(bytes).or_else(|| build(mended(bytes).as_bytes()))
}

/// JavaScript writes half an emoji where it has cut a string, and Python writes `NaN`.
fn mended(bytes: &[u8]) -> String {
    let escapes = pattern!(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
    let whole = |escape: &Captures| if escape.get(1).is_some() { "\u{fffd}" } else { &escape[0] }.to_owned();
    let text = escapes.replace_all(&String::from_utf8_lossy(bytes), whole).into_owned();
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text;
    }
    let finite = |token: &Captures| if token[0].starts_with('"') { &token[0] } else { "null" }.to_owned();
    pattern!(r#"(?s)"(?:[^"\\]|\\.)*"?|NaN|-?Infinity"#).replace_all(&text, finite).into_owned()
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    wanted: &'a Wanted,
    /// How many more values may be built.
    room: &'a Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        self.room.set(self.room.get().checked_sub(1).ok_or_else(|| Error::custom("too many values"))?);
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| input.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(field) = input.next_key_seed(self.wanted)? {
            match field {
                Some((key, wanted)) => {
                    drop(object.insert(key, input.next_value_seed(Self { wanted, ..self })?));
                }
                None => drop(input.next_value::<IgnoredAny>()?),
            }
        }
        Ok(object.into())
    }
}

/// Reads a key, and gives it with what is wanted of its value, if anything is.
impl<'de, 'a> DeserializeSeed<'de> for &'a Wanted {
    type Value = Option<(String, &'a Wanted)>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_str(self)
    }
}

impl<'a> Visitor<'_> for &'a Wanted {
    type Value = Option<(String, &'a Wanted)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        let wanted = match self {
            Wanted::Fields(whole, parts) if !whole.contains(&key) => {
                parts.iter().find(|(name, _)| *name == key).map(|(_, wanted)| wanted)
            }
            _ => Some(&Wanted::All),
        };
        Ok(wanted.map(|wanted| (key.to_owned(), wanted)))
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().or_else(|| decimal(value).map(|number| number as u64)).unwrap_or_default()
}

/// A log that has been through another tool may write 1000 as 1000.0 or "1000".
pub fn decimal(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// A message's text, whether it is a string or a list of blocks.
pub fn joined_text(content: &Value) -> String {
    match content.as_str() {
        Some(whole) => whole.to_owned(),
        None => {
            items(content).iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_number_that_json_lacks_is_null() {
        assert_eq!(parse(br#"[NaN, -Infinity, "a \" NaN"]"#).unwrap(), json!([null, null, "a \" NaN"]));
    }

    #[test]
    fn only_what_is_wanted_is_built_or_limited() {
        const WANTED: Wanted = Wanted::Fields(&["a"], &[("b", Wanted::Fields(&["c"], &[]))]);
        let row =
            format!(r#"{{"a": {{"d": 1}}, "b": [{{"c": 2, "d": 3}}], "d": {:?}}}"#, vec![0; MAX_VALUES]);
        assert_eq!(
            parse_part(row.as_bytes(), &WANTED).unwrap(),
            json!({ "a": { "d": 1 }, "b": [{ "c": 2 }] })
        );
        assert_eq!(parse(row.as_bytes()), None);
    }

    #[test]
    fn half_an_emoji_does_not_lose_the_row() {
        assert_eq!(parse(br#""\ud83d\ude00 \\ud83d \ud83d""#).unwrap(), "😀 \\ud83d \u{fffd}");
        assert_eq!(parse(b"\"\xff\"").unwrap(), "\u{fffd}");
        assert_eq!(parse(br#"{"torn": "#), None);
    }

    #[test]
    fn a_count_is_read_however_it_is_written() {
        let written = [json!(1000), json!(1000.0), json!("1000"), json!(-1), json!("n/a"), json!(null)];
        assert_eq!(written.each_ref().map(number), [1000, 1000, 1000, 0, 0, 0]);
    }
}
