//! The output of `supervise usage --json`. Scripts depend on it: add fields, and never rename or remove one.

use serde_json::{Map, Value, json};

use super::{Group, Owner, Task, UsageReport, ranked};
use crate::facts::Counter;
use crate::report::json::{SCHEMA, exported};
use crate::report::quota::window_json;
use crate::text::path_text;

impl UsageReport {
    pub fn json(&self) -> Value {
        let today = self.days.today();
        let cap = |counter: Counter| {
            (counter.key().to_owned(), self.caps.get(counter).map_or(Value::Null, |cap| counter.to_json(cap)))
        };
        let quota = self.quota.iter().flat_map(|(agent, windows)| {
            windows
                .iter()
                .map(move |status| joined(json!({ "agent": agent }), window_json(*status, self.days.now)))
        });
        let days = self.by_day.iter().map(|(date, group)| line(json!({ "date": date.to_string() }), group));
        let projects = ranked(&self.by_project)
            .into_iter()
            .map(|(root, group)| line(json!({ "root": path_text::escape(root) }), group));
        let agents =
            ranked(&self.by_agent).into_iter().map(|(agent, group)| line(json!({ "agent": agent }), group));
        let tasks = ranked(&self.by_task).into_iter().map(|(task, group)| line(task_names(task), group));
        let mut report = json!({
            "schema": SCHEMA,
            "since_days": self.days.count,
            "total": line(json!({}), &self.total),
            "today": line(json!({ "date": today.to_string() }), &self.on(today)),
            "daily_caps": Map::from_iter(Counter::DAILY.map(cap)),
        });
        // `json!` would copy each of these long lists.
        report["quota"] = quota.collect();
        report["days"] = days.collect();
        report["projects"] = projects.collect();
        report["agents"] = agents.collect();
        report["tasks"] = tasks.collect();
        exported(report)
    }
}

fn task_names(task: &Task) -> Value {
    let (run, plan) = match &task.owner {
        Owner::Run(run, _) => (Some(run), None),
        Owner::Plan(plan) => (None, Some(plan)),
    };
    json!({ "task": task.name, "run": run, "plan": plan, "root": path_text::escape(&task.project) })
}

fn line(mut names: Value, group: &Group) -> Value {
    let figures = &group.figures;
    let named = [
        ("tokens", figures.tokens, Counter::Tokens),
        ("input", figures.input, Counter::Tokens),
        ("requests", figures.requests, Counter::Requests),
        ("cost", figures.cost, Counter::Cost),
    ];
    names["runs"] = group.runs.into();
    for (name, figure, counter) in named {
        names[name] = figure.json(counter);
    }
    names["cost_is_estimate"] = figures.is_cost_estimated.into();
    names["incomplete"] =
        named.iter().filter(|(_, figure, _)| figure.is_partial).map(|(name, ..)| *name).collect();
    names
}

fn joined(mut first: Value, second: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut first, second) {
        fields.extend(more);
    }
    first
}
