//! An exported trace, read through the types that are generated from OTLP's own schema.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use serde_json::{Map, Value};

pub struct Trace {
    pub resource: Value,
    /// The exported spans, with the attributes of each as one object.
    pub spans: Vec<Value>,
}

impl Trace {
    pub fn parse(json: &str) -> Result<Self, String> {
        let sent: Value = serde_json::from_str(json).unwrap();
        let request: ExportTraceServiceRequest =
            serde_json::from_str(json).map_err(|error| error.to_string())?;
        // The schema's types drop a field that they do not know, which shows on the way back.
        survives(&sent, &serde_json::to_value(request).unwrap(), "")?;
        let batch = &sent["resourceSpans"][0];
        let mut spans = batch["scopeSpans"][0]["spans"].as_array().unwrap().clone();
        for span in &mut spans {
            span["attributes"] = attributes(span);
        }
        Ok(Self { resource: attributes(&batch["resource"]), spans })
    }

    pub fn named(&self, name: &str) -> Vec<&Value> {
        // A `chat` span has its model after its name.
        let is_named =
            |span: &&Value| span["name"] == name || span["attributes"]["gen_ai.operation.name"] == name;
        self.spans.iter().filter(is_named).collect()
    }
}

fn survives(sent: &Value, kept: &Value, path: &str) -> Result<(), String> {
    match sent {
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, value)| survives(value, &kept[key], &format!("{path}/{key}")))
        }
        Value::Array(items) if kept.is_array() => {
            items.iter().enumerate().try_for_each(|(index, item)| survives(item, &kept[index], path))
        }
        _ if sent == kept => Ok(()),
        _ => Err(format!("{path} was sent as {sent}, and read as {kept}")),
    }
}

fn attributes(owner: &Value) -> Value {
    let pairs = owner["attributes"].as_array().unwrap().iter();
    let pairs = pairs.map(|pair| (pair["key"].as_str().unwrap().to_owned(), plain(&pair["value"])));
    pairs.collect::<Map<_, _>>().into()
}

fn plain(any_value: &Value) -> Value {
    let (kind, value) = any_value.as_object().unwrap().iter().next().unwrap();
    match kind.as_str() {
        "intValue" => value.as_str().unwrap().parse::<i64>().unwrap().into(),
        "arrayValue" => value["values"].as_array().unwrap().iter().map(plain).collect(),
        _ => value.clone(),
    }
}
