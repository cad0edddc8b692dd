//! A span, and its encoding as OTLP/JSON. All text passes through here, and comes out masked.

use serde_json::{Map, Value, json};

use crate::text::masked;

const STATUS_ERROR: u8 = 2;

/// OTLP's own numbers, since its JSON does not accept the names.
#[derive(Clone, Copy)]
pub enum SpanKind {
    Internal = 1,
    Client = 3,
}

/// Times are milliseconds since the epoch.
pub struct Span {
    pub name: String,
    kind: SpanKind,
    pub start: u64,
    pub end: u64,
    attributes: Map<String, Value>,
    events: Vec<Value>,
    error: Option<String>,
}

impl Span {
    pub fn new(name: impl Into<String>, kind: SpanKind, start: u64) -> Self {
        let attributes = Map::new();
        Self { name: name.into(), kind, start, end: start, attributes, events: Vec::new(), error: None }
    }

    /// A null, which is what `None` becomes, is left out.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.attributes.insert(key.to_owned(), value.into());
        self
    }

    pub fn fail(&mut self, error_type: &str, message: impl Into<String>) {
        self.set("error.type", error_type).error = Some(message.into());
    }

    pub fn add_event(&mut self, name: &str, at: u64, message: &str) {
        let attributes = [attribute("supervise.message", &json!(message))];
        self.events.push(json!({ "timeUnixNano": nanoseconds(at), "name": name, "attributes": attributes }));
    }

    pub fn to_json(&self, trace_id: &str, id: &str, parent_id: Option<&str>) -> Value {
        let attributes = self.attributes.iter().filter_map(|(key, value)| attribute(key, value));
        let mut span = json!({
            "traceId": trace_id,
            "spanId": id,
            "name": masked(&self.name),
            "kind": self.kind as u8,
            "startTimeUnixNano": nanoseconds(self.start),
            "endTimeUnixNano": nanoseconds(self.end),
            "attributes": attributes.collect::<Vec<_>>(),
        });
        if let Some(parent_id) = parent_id {
            span["parentSpanId"] = json!(parent_id);
        }
        if !self.events.is_empty() {
            span["events"] = json!(self.events);
        }
        if let Some(message) = &self.error {
            span["status"] = json!({ "code": STATUS_ERROR, "message": masked(message) });
        }
        span
    }
}

pub fn attribute(key: &str, value: &Value) -> Option<Value> {
    Some(json!({ "key": key, "value": any_value(value)? }))
}

fn any_value(value: &Value) -> Option<Value> {
    Some(match value {
        Value::Null | Value::Object(_) => return None,
        Value::Bool(flag) => json!({ "boolValue": flag }),
        Value::Number(number) if number.is_f64() => json!({ "doubleValue": number }),
        Value::Number(number) => json!({ "intValue": number.as_i64()?.to_string() }),
        Value::String(text) => json!({ "stringValue": masked(text) }),
        Value::Array(items) => {
            json!({ "arrayValue": { "values": items.iter().filter_map(any_value).collect::<Vec<_>>() } })
        }
    })
}

/// As a string, like every 64-bit integer in OTLP/JSON.
fn nanoseconds(milliseconds: u64) -> String {
    milliseconds.saturating_mul(1_000_000).to_string()
}
