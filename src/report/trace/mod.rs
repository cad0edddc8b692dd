//! A run as an OpenTelemetry trace: the JSON body of an OTLP request to `/v1/traces`.
//!
//! The trace is made from the journal alone, so every export of a run has the same ids.

mod origin;
mod span;
mod tracer;
mod waits;

use anyhow::Result;
use serde_json::{Value, json};

use self::tracer::Tracer;
use crate::journal::Reader;
use crate::state::StoredRun;
use crate::text::{Language, short_hash};

pub use self::origin::Origin;

pub fn trace(run: &StoredRun, origin: &Origin) -> Result<Value> {
    Language::English.write(|| spans_of(run, origin))
}

fn spans_of(run: &StoredRun, origin: &Origin) -> Result<Value> {
    let mut reader = Reader::open(&run.dir.journal())?;
    let mut tracer = Tracer::new(&run.state, run.status);
    while let Some(entry) = reader.next_entry()? {
        tracer.follow(&entry);
    }
    // A run's id is short, and unique only on its own machine.
    let started_at = run.state.started_at.to_string();
    let id = |part: &str| short_hash([run.dir.id.as_str(), &started_at, part]);
    let trace_id = match &origin.parent {
        Some(parent) => parent.trace_id.clone(),
        None => id("trace, high") + &id("trace, low"),
    };
    let (root, children) = tracer.finish();
    let root_id = id("root");
    let parent_id = origin.parent.as_ref().map(|parent| parent.span_id.as_str());
    let mut spans = vec![root.to_json(&trace_id, &root_id, parent_id)];
    for (position, child) in children.iter().enumerate() {
        spans.push(child.to_json(&trace_id, &id(&position.to_string()), Some(&root_id)));
    }
    let resource: Vec<Value> =
        origin.resource.iter().filter_map(|(key, value)| span::attribute(key, &json!(value))).collect();
    Ok(json!({
        "resourceSpans": [{
            "resource": { "attributes": resource },
            "scopeSpans": [{
                "scope": { "name": "supervise", "version": env!("CARGO_PKG_VERSION") },
                "spans": spans,
            }],
        }],
    }))
}
