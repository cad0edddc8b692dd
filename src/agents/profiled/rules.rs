//! Applies a profile's rules to a row.

use std::collections::VecDeque;
use std::path::Path;

use regex::{Captures, Regex};
use serde_json::{Value, json};
use serde_json_path::JsonPath;

use crate::agents::amount::{self, millionths};
use crate::agents::atif::ANY_TOOLS;
use crate::agents::hook::prompt;
use crate::agents::json;
use crate::agents::tools::{Caller, ToolResult};
use crate::config::profile::{Event, Rule};
use crate::facts::{Call, CallId, Observation, ResponseUsage, ThreadId, Usage};

const MAX_UNANSWERED_CALLS: usize = 256;

/// The values that are there, at `place` or else under the field's own name.
fn values<'a>(row: &'a Value, name: &str, place: Option<&JsonPath>) -> Vec<&'a Value> {
    let found = place.map_or_else(|| row.get(name).into_iter().collect(), |place| place.query(row).all());
    found.into_iter().filter(|value| !value.is_null()).collect()
}

pub fn text_at(row: &Value, name: &str, place: Option<&JsonPath>) -> Option<String> {
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let lines: Vec<String> = values(row, name, place).into_iter().map(as_text).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// A part of a row that a rule applies to.
struct RuleMatch<'a> {
    rule: &'a Rule,
    node: &'a Value,
    groups: Option<Captures<'a>>,
}

impl RuleMatch<'_> {
    fn text(&self, field: &str) -> Option<String> {
        let group = self.groups.as_ref().and_then(|groups| groups.name(field));
        group
            .map(|group| group.as_str().to_owned())
            .or_else(|| text_at(self.node, field, self.rule.fields.get(field)))
    }

    fn number(&self, field: &str) -> Option<f64> {
        amount::parse(self.text(field)?.lines().next()?)
    }

    fn is_set(&self, field: &str) -> bool {
        self.text(field).is_some_and(|text| !matches!(text.as_str(), "" | "false" | "0"))
    }

    fn usage(&self) -> Usage {
        let count = |field| self.number(field).unwrap_or(0.0).round() as u64;
        Usage {
            input: count("input_tokens"),
            cached: count("cached_tokens"),
            output: count("output_tokens"),
            ..Usage::default()
        }
    }
}

#[derive(Default)]
pub struct Translator {
    /// Keeps the ids of one start of the agent apart from those of another.
    prefix: String,
    unnamed: u64,
    unanswered: VecDeque<CallId>,
    total: Option<Usage>,
}

impl Translator {
    pub fn with_prefix(prefix: String) -> Self {
        Self { prefix, ..Self::default() }
    }

    pub fn awaits_result(&self) -> bool {
        !self.unanswered.is_empty()
    }

    /// A new session counts from zero.
    pub fn forget_totals(&mut self) {
        self.total = None;
    }

    pub fn translate(
        &mut self,
        rule: &Rule,
        row: &Value,
        folder: &Path,
        test_runners: &[Regex],
    ) -> Vec<Observation> {
        let nodes = rule.each.as_ref().map_or_else(|| vec![row], |each| each.query(row).all());
        let is_met =
            |node: &&Value| rule.when.as_ref().is_none_or(|when| !when.query(&json!([node])).is_empty());
        let translated = nodes.into_iter().filter(is_met).filter_map(|node| {
            let text = text_at(node, "text", rule.fields.get("text")).unwrap_or_default();
            let groups = match &rule.pattern {
                Some(pattern) => Some(pattern.captures(&text)?),
                None => None,
            };
            self.observation(&RuleMatch { rule, node, groups }, folder, test_runners)
        });
        translated.collect()
    }

    fn observation(
        &mut self,
        found: &RuleMatch,
        folder: &Path,
        test_runners: &[Regex],
    ) -> Option<Observation> {
        Some(match found.rule.event {
            Event::Prompt => Observation::Prompt(prompt(&found.text("text")?)),
            Event::Said => Observation::Said { thread: ThreadId::MAIN, text: found.text("text")? },
            Event::Call => self
                .call(found, folder, test_runners)
                .map_or(Observation::Unreadable, |call| Observation::Call(Box::new(call))),
            Event::Result => self.result(found)?,
            Event::Tokens => self.spending(found, found.usage()),
            Event::TotalTokens => {
                let total = found.usage();
                let before = self.total.replace(total).unwrap_or(if found.is_set("resumed") {
                    total
                } else {
                    Usage::default()
                });
                self.spending(found, total.combine(before, u64::saturating_sub))
            }
            Event::TurnEnd => {
                self.unanswered.clear();
                Observation::TurnEnded(None)
            }
        })
    }

    fn id(&mut self, found: &RuleMatch) -> String {
        self.unnamed += 1;
        match found.text("id") {
            Some(own) if found.rule.event != Event::TotalTokens => format!("{}-{own}", self.prefix),
            _ => format!("{}#{}", self.prefix, self.unnamed),
        }
    }

    fn call(&mut self, found: &RuleMatch, folder: &Path, test_runners: &[Regex]) -> Option<Call> {
        let id = CallId(self.id(found));
        let plain = [("command", "bash", "command"), ("edits", "edit", "path"), ("reads", "read", "path")];
        let (tool, input) = match found.text("tool") {
            Some(tool) => (
                tool,
                found.text("input").and_then(|input| json::parse(input.as_bytes())).unwrap_or_default(),
            ),
            None => plain
                .into_iter()
                .find_map(|(field, tool, key)| Some((tool.to_owned(), json!({ key: found.text(field)? }))))?,
        };
        let mut call =
            Caller::new(ThreadId::MAIN, folder, test_runners).call(&ANY_TOOLS, id.clone(), &tool, &input);
        // Nothing says that two such edits are alike.
        if found.text("edits").is_some() {
            call.key.clone_from(&id.0);
        }
        self.unanswered.push_back(id);
        self.unanswered.drain(..self.unanswered.len().saturating_sub(MAX_UNANSWERED_CALLS));
        Some(call)
    }

    /// A result without an id belongs to the latest call.
    fn result(&mut self, found: &RuleMatch) -> Option<Observation> {
        let id =
            if found.text("id").is_some() { CallId(self.id(found)) } else { self.unanswered.back()?.clone() };
        self.unanswered.retain(|unanswered| *unanswered != id);
        let result = ToolResult::plain(&found.text("output").unwrap_or_default())
            .with_success(!found.is_set("failed"));
        Some(Observation::Result(
            result.with_exit_code(found.number("exit_code").map(|code| code as i64)).into_call_result(id),
        ))
    }

    fn spending(&mut self, found: &RuleMatch, usage: Usage) -> Observation {
        Observation::Usage(ResponseUsage {
            response: self.id(found),
            model: found.text("model").unwrap_or_default(),
            usage,
            cost: millionths(found.number("cost")),
            ..ResponseUsage::default()
        })
    }
}
