//! Reads the literals that JavaScript and Python have in common, without running anything.

use std::collections::HashMap;

use serde_json::{Map, Value};

const MAX_DEPTH: u8 = 32;
const MAX_TERMS: usize = 10_000;
/// Variables can double a value with every mention, so a parser may copy only this much from them.
const MAX_COPIED_BYTES: usize = 1 << 20;

pub type Variables<'a> = HashMap<&'a str, Value>;

pub struct LiteralParser<'a, 'v> {
    pub rest: &'a str,
    variables: &'v Variables<'a>,
    depth: u8,
    terms: usize,
    pub copied_bytes: usize,
}

impl<'a, 'v> LiteralParser<'a, 'v> {
    pub fn new(source: &'a str, variables: &'v Variables<'a>) -> Self {
        Self { rest: source, variables, depth: 0, terms: 0, copied_bytes: 0 }
    }

    /// The value that comes next, with null for each part that is known only at run time.
    pub fn value(&mut self) -> Option<Value> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let mut value = self.term()?;
        while self.skip("+") {
            value = match (value, self.term()?) {
                (Value::String(left), Value::String(right)) => Value::String(left + &right),
                _ => Value::Null,
            };
        }
        self.depth -= 1;
        Some(value)
    }

    /// A call's arguments, from its opening parenthesis.
    pub fn arguments(&mut self) -> Option<Vec<Value>> {
        self.skip("(").then(|| self.list(")"))?
    }

    fn term(&mut self) -> Option<Value> {
        self.terms = Some(self.terms + 1).filter(|terms| *terms <= MAX_TERMS)?;
        if self.skip("[") {
            let list = self.list("]")?;
            if !self.skip(".join") {
                return Some(Value::Array(list));
            }
            let parts: Option<Vec<&str>> = list.iter().map(Value::as_str).collect();
            let separator = self.arguments()?.pop()?;
            return Some(parts?.join(separator.as_str().filter(|text| text.len() <= 8)?).into());
        }
        if self.skip("{") {
            return self.object();
        }
        let word = self.word();
        if self.rest.starts_with(['"', '\'', '`']) {
            return self.string(matches!(word, "r" | "String.raw")).map(Value::String);
        }
        Some(match word {
            "" => return None,
            "true" | "True" => true.into(),
            "false" | "False" => false.into(),
            _ if self.rest.starts_with('(') => self.arguments().map(|_| Value::Null)?,
            _ => word.parse::<i64>().map_or_else(|_| self.variable(word), Value::from),
        })
    }

    fn variable(&mut self, name: &str) -> Value {
        if self.copied_bytes > MAX_COPIED_BYTES {
            return Value::Null;
        }
        let Some(value) = self.variables.get(name) else { return Value::Null };
        // A small value takes far more memory than its text.
        self.copied_bytes += value.as_str().map_or_else(|| 16 * value.to_string().len(), str::len);
        value.clone()
    }

    fn list(&mut self, close: &str) -> Option<Vec<Value>> {
        let mut list = Vec::new();
        while !self.skip(close) {
            list.push(self.value()?);
            self.skip(",");
        }
        Some(list)
    }

    fn object(&mut self) -> Option<Value> {
        let mut object = Map::new();
        while !self.skip("}") {
            let key = match self.word() {
                "" => self.string(false)?,
                name => name.to_owned(),
            };
            let value = if self.skip(":") { self.value()? } else { self.variable(&key) };
            object.insert(key, value);
            self.skip(",");
        }
        Some(Value::Object(object))
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let end =
            rest.find(|next: char| !next.is_alphanumeric() && !"_$.-".contains(next)).unwrap_or(rest.len());
        self.rest = &rest[end..];
        &rest[..end]
    }

    /// A template's `${...}` is filled in if it names a known string, and otherwise stays as written.
    pub fn string(&mut self, is_raw: bool) -> Option<String> {
        let quote =
            ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(|quote| self.rest.starts_with(quote))?;
        self.rest = &self.rest[quote.len()..];
        let mut text = String::new();
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.find(['\\', '"', '\'', '`', '$'])?);
            text.push_str(plain);
            if let Some(rest) = rest.strip_prefix(quote) {
                self.rest = rest;
                return Some(text);
            }
            let (special, rest) = rest.split_at(1);
            self.rest = rest;
            if special == "\\" {
                self.unescape(is_raw, &mut text)?;
            } else if (special, quote) == ("$", "`")
                && let Some(inner) = rest.strip_prefix('{')
                && let Some(end) = inner.bytes().take(64).position(|byte| byte == b'}')
                && let Value::String(value) = self.variable(&inner[..end])
            {
                text.push_str(&value);
                self.rest = &inner[end + 1..];
            } else {
                text.push_str(special);
            }
        }
    }

    fn unescape(&mut self, is_raw: bool, text: &mut String) -> Option<()> {
        let escaped = self.rest.chars().next()?;
        self.rest = &self.rest[escaped.len_utf8()..];
        match escaped {
            _ if is_raw => text.extend(['\\', escaped]),
            '\n' => {}
            'n' => text.push('\n'),
            'r' => text.push('\r'),
            't' => text.push('\t'),
            'x' | 'u' | 'U' => {
                let digits = match escaped {
                    'x' => 2,
                    'u' => 4,
                    _ => 8,
                };
                let code = self.rest.get(..digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
                self.rest = &self.rest[code.map_or(0, |_| digits)..];
                text.push(code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER));
            }
            other => text.push(other),
        }
        Some(())
    }

    fn skip(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }
}
