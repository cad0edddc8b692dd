//! A chart for each counter: its use against the time that the agent has worked.

use std::collections::BTreeMap;

use super::markup::dim_paragraph;
use crate::facts::{Counter, Entry, Record};
use crate::report::{Gauge, unknown_counters};
use crate::state::State;

const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 80.0;

struct Sample {
    worked: u64,
    used: u64,
    limit: Option<u64>,
}

#[derive(Default)]
pub struct Charts {
    samples: BTreeMap<Counter, Vec<Sample>>,
    /// Each pause's number, the working time at which it came, and the counters that caused it.
    pauses: Vec<(u32, u64, Vec<Counter>)>,
}

impl Charts {
    /// `state` must already include `entry`.
    pub fn add(&mut self, entry: &Entry, state: &State) {
        for counter in Counter::ALL {
            let (used, limit) = (state.used(counter), state.limits.get(counter));
            let samples = self.samples.entry(counter).or_default();
            if samples.last().is_none_or(|last| (last.used, last.limit) != (used, limit)) {
                samples.push(Sample { worked: entry.worked, used, limit });
            }
        }
        if let Record::Paused(pause) = &entry.record {
            let causes = pause.reasons.iter().filter_map(|reason| reason.cause.counter());
            self.pauses.push((pause.number, entry.worked, causes.collect()));
        }
    }

    pub fn html(&self, state: &State) -> String {
        let chart = |gauge: Gauge| {
            let samples = self.samples.get(&gauge.counter)?;
            let has_moved = samples.iter().any(|sample| sample.used > 0);
            (has_moved || gauge.is_worth_showing()).then(|| self.chart(gauge, samples, state))
        };
        let charts: String = Gauge::all(state).filter_map(chart).collect();
        let unknown = unknown_counters(state).map(|names| dim_paragraph(&tr!("Unknown: %{names}.", names)));
        let legend = tr!(
            "The use since each prompt, over working time. A dashed line is the limit. An upright line is a \
                      pause, numbered on the counter that caused it."
        );
        format!("{}<div class=charts>{charts}</div>{}", dim_paragraph(legend), unknown.unwrap_or_default())
    }

    fn chart(&self, gauge: Gauge, samples: &[Sample], state: &State) -> String {
        let counter = gauge.counter;
        let end = state.total(Counter::Time).max(1);
        let top = samples.iter().map(|sample| sample.used.max(sample.limit.unwrap_or(0))).max().unwrap_or(0);
        let x = |worked: u64| (worked.min(end) as f64 / end as f64 * WIDTH).round();
        let y = |amount: u64| (HEIGHT - amount as f64 / top.max(1) as f64 * HEIGHT).round();
        let used = step_line(samples.iter().map(|sample| (x(sample.worked), Some(y(sample.used)))));
        let limit = step_line(samples.iter().map(|sample| (x(sample.worked), sample.limit.map(y))));
        let pause = |(number, worked, causes): &(u32, u64, Vec<Counter>)| {
            let x = x(*worked);
            let label = format!(r#"<text class="cause" x="{x}" y="-6" text-anchor="middle">{number}</text>"#);
            let label = if causes.contains(&counter) { label.as_str() } else { "" };
            format!(r#"<path class="pause" d="M{x} -3V{HEIGHT}"><title>Pause {number}</title></path>{label}"#)
        };
        let pauses: String = self.pauses.iter().map(pause).collect();
        let of = state.limits.get(counter).map(|limit| tr!(" of %{limit}", limit = counter.format(limit)));
        let peak = state.peaks.get(&counter).filter(|peak| **peak > state.used(counter));
        let peak = peak.map(|peak| tr!(", peak %{peak}", peak = counter.format(*peak))).unwrap_or_default();
        let amount = format!("{}{}{}{peak}", gauge.amount(), of.unwrap_or_default(), gauge.remark());
        let end = if end < 1_000 { format!("{end}ms") } else { Counter::Time.format(end) };
        let name = counter.label();
        let below = HEIGHT + 15.0;
        format!(
            r#"<figure><figcaption><b>{name}</b> {amount}</figcaption>
<svg viewBox="-6 -18 312 118" role="img" aria-label="{name}: {amount}">
<path class="axis" d="M0 0V{HEIGHT}H{WIDTH}"/>{pauses}<path class="limit" d="{limit}"/><path class="used" d="{used}"/>
<text y="{below}">0</text><text x="{WIDTH}" y="{below}" text-anchor="end">{end}</text></svg></figure>
"#
        )
    }
}

/// An SVG step line: each height lasts until the next point. A height of `None` leaves a gap.
fn step_line(points: impl Iterator<Item = (f64, Option<f64>)>) -> String {
    let mut path = String::new();
    let mut height = None;
    for (x, y) in points.chain([(WIDTH, None)]) {
        path += &match (height, y) {
            _ if height == y => continue,
            (Some(_), Some(y)) => format!("H{x}V{y}"),
            (None, Some(y)) => format!("M{x} {y}"),
            (_, None) => format!("H{x}"),
        };
        height = y;
    }
    path
}
