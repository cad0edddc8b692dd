//! Reads the events that our hooks module, `module.js`, sends to the gate.

use serde::Deserialize;

use super::tokens::Tokens;
use crate::agents::Payload;
use crate::agents::json::{self, Field, Object};
use crate::facts::{Observation, ThreadId, Window, WindowUse};

/// The thread of the requests that no transcript records, such as a compaction or the judgement of a goal.
const SIDE_THREAD: &str = "side-requests";

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Event<'a> {
    windows: Field<'a, Reading<'a>>,
    model: Field<'a>,
    usage: Object<Tokens<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct Reading<'a> {
    kind: Field<'a>,
    percent_used: Field<'a>,
    resets_at: Field<'a>,
}

/// `None` for any other limit, such as that of one model.
pub fn window_named(name: &str) -> Option<Window> {
    match name {
        "five_hour" => Some(Window::FiveHour),
        "seven_day" => Some(Window::Weekly),
        _ => None,
    }
}

pub fn quota(payload: &Payload) -> Option<Observation> {
    let event: Event = json::from_value(&payload.fields);
    let window_use = |reading: &Reading| {
        let window = window_named(reading.kind.text())?;
        WindowUse::from_percent(window, reading.percent_used.decimal()?, reading.resets_at.time())
    };
    let windows: Vec<WindowUse> = event.windows.objects().filter_map(window_use).collect();
    (!windows.is_empty()).then_some(Observation::Quota(windows))
}

pub fn side_request(payload: &Payload, id: &str) -> Observation {
    let event: Event = json::from_value(&payload.fields);
    let mut response = event.usage.of_response(id, event.model.text());
    response.thread = ThreadId(SIDE_THREAD.to_owned());
    Observation::Usage(response)
}
