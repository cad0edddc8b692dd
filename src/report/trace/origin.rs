//! A trace's resource attributes and parent span, from OpenTelemetry's environment variables.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

#[cfg_attr(test, derive(Default))]
pub struct Origin {
    pub(super) resource: BTreeMap<String, String>,
    pub(super) parent: Option<Parent>,
}

pub(super) struct Parent {
    pub trace_id: String,
    pub span_id: String,
}

impl Origin {
    pub fn from_env() -> Result<Self> {
        let variable = |name| {
            let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
            (!value.is_empty()).then_some(value)
        };
        let mut resource = BTreeMap::from([("service.name".to_owned(), "supervise".to_owned())]);
        let pairs = variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
        for (position, pair) in pairs.split(',').enumerate().filter(|(_, pair)| !pair.trim().is_empty()) {
            let (key, value) = resource_attribute(pair).with_context(|| {
                let entry = position + 1;
                tr!("entry %{entry} of OTEL_RESOURCE_ATTRIBUTES is not a percent-encoded KEY=VALUE", entry)
            })?;
            resource.insert(key, value);
        }
        resource.extend(variable("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name)));
        // W3C Trace Context tells a reader to start a new trace if the header is malformed.
        let parent = variable("TRACEPARENT").and_then(|header| Parent::parse(&header));
        Ok(Self { resource, parent })
    }
}

impl Parent {
    /// Reads a W3C `traceparent`, to which later versions may add fields.
    fn parse(header: &str) -> Option<Self> {
        let fields: Vec<&str> = header.split('-').collect();
        let [version, trace_id, span_id, flags, ref later @ ..] = fields[..] else { return None };
        let is_hex = |field: &str, digits| {
            field.len() == digits && field.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
        };
        let is_id = |field: &str, digits| is_hex(field, digits) && field.bytes().any(|digit| digit != b'0');
        let is_version = is_hex(version, 2) && version != "ff" && (version != "00" || later.is_empty());
        (is_version && is_id(trace_id, 32) && is_id(span_id, 16) && is_hex(flags, 2))
            .then(|| Self { trace_id: trace_id.to_owned(), span_id: span_id.to_owned() })
    }
}

fn resource_attribute(pair: &str) -> Option<(String, String)> {
    let (key, value) = pair.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
    percent_decoded(key.trim()).zip(percent_decoded(value.trim()))
}

fn percent_decoded(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}
