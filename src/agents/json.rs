//! Reads agents' JSON, whose shapes change between versions.
//!
//! A field that is missing, or that has an unexpected type, reads as an empty one. So a row is a struct of
//! [`Field`], [`Object`] and [`Json`] members, none of which rejects any value.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use regex::Captures;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Number, Value};

use crate::text::decode;

/// A parsed value takes up to a hundred times the memory of its text, so a limit on bytes is not enough.
const MAX_VALUES: usize = 500_000;
const VALUE_BYTES: usize = 100;

thread_local! {
    /// How many more values the current parse may keep. Derived parsers cannot pass such a counter down.
    static VALUES_LEFT: Cell<usize> = const { Cell::new(0) };
}

/// Parses valid JSON, and skips whatever `T` has no member for.
pub fn from_str<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    VALUES_LEFT.set(MAX_VALUES);
    serde_json::from_str(text).ok()
}

pub fn from_value<'a, T: Deserialize<'a> + Default>(value: &'a Value) -> T {
    VALUES_LEFT.set(MAX_VALUES);
    Object::deserialize(value).map(|object| object.0).unwrap_or_default()
}

pub fn parse(bytes: &[u8]) -> Option<Value> {
    parse_str(&decode(bytes))
}

pub fn parse_str(text: &str) -> Option<Value> {
    from_str(text).or_else(|| from_str(&with_valid_tokens(text))).map(|Json(value)| value)
}

/// Calls `read` with the text. If `read` rejects the text, calls it again with a repaired copy.
pub fn with_repair<T>(text: &str, mut read: impl FnMut(&str) -> Option<T>) -> Option<T> {
    read(text).or_else(|| {
        let valid = with_valid_tokens(text);
        // A struct rejects a repeated key, whereas a `Value` keeps the last one.
        read(&valid).or_else(|| read(&from_str::<Json>(&valid)?.0.to_string()))
    })
}

/// JavaScript writes half of a surrogate pair where it has cut a string, and Python writes `NaN`.
fn with_valid_tokens(text: &str) -> String {
    let escapes = pattern!(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
    let whole = |escape: &Captures| if escape.get(1).is_some() { "\u{fffd}" } else { &escape[0] }.to_owned();
    let text = escapes.replace_all(text, whole).into_owned();
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text;
    }
    let finite = |token: &Captures| if token[0].starts_with('"') { &token[0] } else { "null" }.to_owned();
    pattern!(r#"(?s)"(?:[^"\\]|\\.)*"?|NaN|-?Infinity"#).replace_all(&text, finite).into_owned()
}

/// Counts a `T` that is kept against the limit of the current parse.
fn count_value<T, E: Error>() -> Result<(), E> {
    let left = VALUES_LEFT.get().checked_sub(size_of::<T>().div_ceil(VALUE_BYTES));
    VALUES_LEFT.set(left.ok_or_else(|| E::custom("too many values"))?);
    Ok(())
}

/// A value of any type. An object is read as a `T`.
#[derive(Default)]
pub enum Field<'a, T = IgnoredAny> {
    /// Also `null`.
    #[default]
    Absent,
    Flag(bool),
    Number(Number),
    Text(Cow<'a, str>),
    Object(T),
    List(Vec<Self>),
}

impl<T> Field<'_, T> {
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Flag(true))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Number(number) = self { number.as_i64() } else { None }
    }

    /// A log that has been through another tool may write 1000 as 1000.0 or "1000".
    pub fn decimal(&self) -> Option<f64> {
        if let Self::Number(number) = self { number.as_f64() } else { self.as_str()?.parse().ok() }
    }

    pub fn count(&self) -> u64 {
        self.decimal().unwrap_or_default() as u64
    }

    /// A date, seconds or milliseconds, as milliseconds since the epoch.
    pub fn time(&self) -> Option<u64> {
        /// 1973 in milliseconds, and the year 5138 in seconds.
        const LEAST_MILLIS: f64 = 1e11;
        let time = self.as_str().and_then(|date| date.parse::<jiff::Timestamp>().ok()).or_else(|| {
            let number = self.decimal()?;
            let millis = if number < LEAST_MILLIS { number * 1000.0 } else { number };
            jiff::Timestamp::from_millisecond(millis.round() as i64).ok()
        })?;
        time.as_millisecond().try_into().ok()
    }

    pub fn object(&self) -> Option<&T> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// The objects of a list.
    pub fn objects(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.items().iter().filter_map(Self::object)
    }

    /// A string, or the texts of a list of blocks, each on its own line.
    pub fn joined<'s>(&'s self, text_of: impl Fn(&'s T) -> Option<&'s str>) -> Cow<'s, str> {
        match self.as_str() {
            Some(whole) => whole.into(),
            None => self.objects().filter_map(text_of).collect::<Vec<_>>().join("\n").into(),
        }
    }
}

/// A message's content: a string, or a list of blocks.
pub type Content<'a> = Field<'a, TextBlock<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct TextBlock<'a> {
    text: Field<'a>,
}

impl Content<'_> {
    pub fn joined_text(&self) -> Cow<'_, str> {
        self.joined(|block| block.text.as_str())
    }
}

/// An object. Any other value reads as an empty object.
#[derive(Default)]
pub struct Object<T>(pub T);

impl<T> std::ops::Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(if let Field::Object(object) = Field::deserialize(input)? {
            Self(object)
        } else {
            Self::default()
        })
    }
}

/// A value whose shape is not known ahead, such as a tool's input.
#[derive(Default)]
pub struct Json(pub Value);

struct JsonMap(Map<String, Value>);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        fn to_value(field: Field<JsonMap>) -> Value {
            match field {
                Field::Absent => Value::Null,
                Field::Flag(flag) => flag.into(),
                Field::Number(number) => number.into(),
                Field::Text(text) => text.into(),
                Field::Object(object) => object.0.into(),
                Field::List(items) => items.into_iter().map(to_value).collect(),
            }
        }
        count_value::<Value, D::Error>()?;
        Field::deserialize(input).map(to_value).map(Self)
    }
}

impl<'de> Deserialize<'de> for JsonMap {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self(Map::new()))
    }
}

impl<'de> Visitor<'de> for JsonMap {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut input: A) -> Result<Self, A::Error> {
        while let Some((key, Json(value))) = input.next_entry()? {
            self.0.insert(key, value);
        }
        Ok(self)
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Field<'a, T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(FieldVisitor(PhantomData))
    }
}

struct FieldVisitor<'a, T>(PhantomData<Field<'a, T>>);

impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for FieldVisitor<'a, T> {
    type Value = Field<'a, T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Field::Absent)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Field::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Field::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Field::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Number::from_f64(number).map_or(Field::Absent, Field::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Field::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Field::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element()? {
            count_value::<Self::Value, A::Error>()?;
            items.push(item);
        }
        // Lists nest, and each would otherwise keep room for four items.
        items.shrink_to_fit();
        Ok(Field::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, input: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(input)).map(Field::Object)
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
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

    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Row<'a> {
        #[serde(borrow)]
        name: Field<'a>,
        block: Object<TextBlock<'a>>,
    }

    #[test]
    fn a_number_that_json_lacks_is_null() {
        assert_eq!(parse(br#"[NaN, -Infinity, "a \" NaN"]"#).unwrap(), json!([null, null, "a \" NaN"]));
    }

    #[test]
    fn only_declared_members_are_built_or_limited() {
        let text = format!(r#"{{"name": "a", "ids": {:?}}}"#, vec![0; MAX_VALUES]);
        assert_eq!(from_str::<Row>(&text).unwrap().name.text(), "a");
        assert_eq!(parse_str(&text), None);
    }

    #[test]
    fn a_member_of_the_wrong_type_is_empty_and_a_repeated_one_is_the_last() {
        let read =
            |text: &str| from_str::<Row>(text).map(|row| row.name.text().to_owned() + row.block.text.text());
        assert_eq!(read(r#"{"name": [{}], "block": {"text": "b"}}"#).unwrap(), "b");
        assert_eq!(read(r#"{"name": "a", "block": 7}"#).unwrap(), "a");
        assert_eq!(with_repair(r#"{"name": "a", "name": "b", "block": NaN}"#, read).unwrap(), "b");
    }

    #[test]
    fn half_an_emoji_does_not_lose_the_row() {
        assert_eq!(parse(br#""\ud83d\ude00 \\ud83d \ud83d""#).unwrap(), "😀 \\ud83d \u{fffd}");
        assert_eq!(parse(b"\"\xff\"").unwrap(), "\u{fffd}");
        assert_eq!(parse(br#"{"torn": "#), None);
    }

    #[test]
    fn a_count_is_read_however_it_is_written() {
        let written: Field = from_str(r#"[1000, 1000.0, "1000", -1, "n/a", null]"#).unwrap();
        assert_eq!(written.items().iter().map(Field::count).collect::<Vec<_>>(), [1000, 1000, 1000, 0, 0, 0]);
    }
}
