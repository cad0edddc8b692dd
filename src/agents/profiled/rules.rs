//! Applies a profile's rules to a log's row, or to a hook's payload.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};
use serde_json_path::JsonPath;

use super::calls::{Calls, Source};
use crate::agents::amount::{self, millionths};
use crate::agents::atif::ANY_TOOLS;
use crate::agents::hook::prompt;
use crate::agents::json;
use crate::agents::tools::{Caller, Tool, ToolResult};
use crate::config::profile::{Event, Rule, ToolKind};
use crate::facts::{Call, CallId, Observation, Prompt, ResponseUsage, ThreadId, Usage};

/// The fields that describe a call without naming its tool, each with a tool and the key of that tool's input.
const PLAIN_CALLS: [(&str, &str, &str); 3] =
    [("command", "bash", "command"), ("edits", "edit", "path"), ("reads", "read", "path")];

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

/// A copy of `row` in which each JSON text at `places` is replaced by its value.
fn parsed(row: &Value, places: &JsonPath) -> Value {
    let mut copy = row.clone();
    for found in places.query_located(row) {
        if let Some(value) = found.node().as_str().and_then(json::parse_str)
            && let Some(place) = copy.pointer_mut(&found.location().to_json_pointer())
        {
            *place = value;
        }
    }
    copy
}

/// A part of a row that a rule applies to.
pub struct RuleMatch<'a> {
    pub rule: &'a Rule,
    /// The part as the row has it.
    pub part: &'a Value,
    /// The part, after the rule's `parse`.
    node: Cow<'a, Value>,
    groups: HashMap<&'a str, String>,
}

impl<'a> RuleMatch<'a> {
    pub fn all(rule: &'a Rule, row: &'a Value) -> Vec<Self> {
        let nodes = rule.each.as_ref().map_or_else(|| vec![row], |each| each.query(row).all());
        let matched = nodes.into_iter().filter_map(|part| {
            let node =
                rule.parse.as_ref().map_or(Cow::Borrowed(part), |places| Cow::Owned(parsed(part, places)));
            if rule.when.as_ref().is_some_and(|when| when.query(&json!([node])).is_empty()) {
                return None;
            }
            let mut groups = HashMap::new();
            if let Some(pattern) = &rule.pattern {
                let text = text_at(&node, "text", rule.fields.get("text")).unwrap_or_default();
                let found = pattern.captures(&text)?;
                let group = |name| Some((name, found.name(name)?.as_str().to_owned()));
                groups.extend(pattern.capture_names().flatten().filter_map(group));
            }
            Some(Self { rule, part, node, groups })
        });
        matched.collect()
    }

    pub fn text(&self, field: &str) -> Option<String> {
        self.groups.get(field).cloned().or_else(|| text_at(&self.node, field, self.rule.fields.get(field)))
    }

    /// Like `text`, but only for a field that the rule itself names.
    pub fn named_text(&self, field: &str) -> Option<String> {
        if self.names(field) { self.text(field) } else { None }
    }

    fn names(&self, field: &str) -> bool {
        self.rule.named_fields().any(|named| named == field)
    }

    fn number(&self, field: &str) -> Option<f64> {
        amount::parse(self.text(field)?.lines().next()?)
    }

    fn is_set(&self, field: &str) -> bool {
        self.text(field).is_some_and(|text| !matches!(text.as_str(), "" | "false" | "0"))
    }

    pub fn prompt(&self) -> Prompt {
        let prompt = prompt(&self.text("text").unwrap_or_default());
        Prompt { from_person: prompt.from_person && !self.is_set("automatic"), ..prompt }
    }

    fn usage(&self) -> Usage {
        let count = |field| self.number(field).map(|number| number.round() as u64);
        let cached = count("cached_tokens").unwrap_or(0);
        let cache_written = count("cache_write_tokens").unwrap_or(0);
        let sum = |uncached: u64| uncached.saturating_add(cached).saturating_add(cache_written);
        Usage {
            input: count("uncached_tokens").map(sum).or(count("input_tokens")).unwrap_or(0),
            cached,
            cache_written,
            output: count("output_tokens").unwrap_or(0),
            ..Usage::default()
        }
    }

    /// The tool that is called, and its input.
    fn tool(&self) -> Option<(String, Value)> {
        let is_plain = !self.names("tool") && PLAIN_CALLS.iter().any(|(field, ..)| self.names(field));
        let input = self.text("input");
        if let Some(tool) = self.text("tool").filter(|_| !is_plain) {
            return Some((tool, input.and_then(|input| json::parse_str(&input)).unwrap_or_default()));
        }
        PLAIN_CALLS.into_iter().find_map(|(field, tool, key)| {
            Some((tool.to_owned(), json!({ key: self.text(field)?, "input": input })))
        })
    }
}

/// Where a row or a payload comes from.
pub struct Scope<'a> {
    pub source: Source,
    pub thread: ThreadId,
    pub folder: &'a Path,
    pub test_runners: &'a [Regex],
}

#[derive(Default)]
pub struct Translator {
    /// Keeps the ids of one start of the agent apart from those of another.
    prefix: String,
    tools: BTreeMap<String, ToolKind>,
    unnamed: u64,
    pub calls: Calls,
    total: Option<Usage>,
}

impl Translator {
    pub fn new(prefix: String, tools: BTreeMap<String, ToolKind>) -> Self {
        Self { prefix, tools, ..Self::default() }
    }

    /// A new session counts from zero.
    pub fn forget_totals(&mut self) {
        self.total = None;
    }

    pub fn translate(&mut self, found: &RuleMatch, scope: &Scope) -> Vec<Observation> {
        let thread = scope.thread.clone();
        let observation = match found.rule.event {
            Event::Start | Event::Request => None,
            Event::Prompt => found.text("text").map(|_| Observation::Prompt(found.prompt())),
            Event::Said => found.text("text").map(|text| Observation::Said { thread, text }),
            Event::Call => self.call(found, scope),
            Event::Result => return self.result(found, scope),
            Event::Tokens => Some(self.spending(found, found.usage(), thread)),
            Event::TotalTokens => {
                let total = found.usage();
                let first = if found.is_set("resumed") { total } else { Usage::default() };
                let before = self.total.replace(total).unwrap_or(first);
                Some(self.spending(found, total.combine(before, u64::saturating_sub), thread))
            }
            Event::TurnEnd | Event::Interrupt => {
                self.calls.close_thread(&thread);
                Some(Observation::TurnEnded(None))
            }
        };
        Vec::from_iter(observation)
    }

    fn id(&mut self, found: &RuleMatch) -> String {
        self.unnamed += 1;
        match found.text("id").filter(|own| !own.is_empty()) {
            Some(own) if found.rule.event != Event::TotalTokens => format!("{}-{own}", self.prefix),
            _ => format!("{}#{}", self.prefix, self.unnamed),
        }
    }

    fn call(&mut self, found: &RuleMatch, scope: &Scope) -> Option<Observation> {
        let id = CallId(self.id(found));
        let Some(mut call) = self.described_call(found, id, scope) else {
            return Some(Observation::Unreadable);
        };
        let key = call.key.clone();
        // Nothing says that two such edits are alike.
        if found.text("edits").is_some() && found.text("input").is_none() {
            call.key.clone_from(&call.id.0);
        }
        self.calls.add(scope.source, call, key).map(|call| Observation::Call(Box::new(call)))
    }

    fn result(&mut self, found: &RuleMatch, scope: &Scope) -> Vec<Observation> {
        let id = if found.text("id").is_some_and(|own| !own.is_empty()) {
            let own = CallId(self.id(found));
            Some(self.calls.with_id(scope.source, own))
        } else {
            let describes_call = found.names("tool") || found.names("command");
            let like =
                describes_call.then(|| self.described_call(found, CallId(String::new()), scope)).flatten();
            self.calls.awaiting_result(scope.source, &scope.thread, like.as_ref().map(|call| &*call.key))
        };
        let Some(id) = id else { return Vec::new() };
        let unhooked = self.calls.close(&id).map(Observation::Call);
        let result = ToolResult::plain(&found.text("output").unwrap_or_default())
            .with_success(!found.is_set("failed"))
            .with_exit_code(found.number("exit_code").map(|code| code as i64));
        unhooked.into_iter().chain([Observation::Result(result.into_call_result(id))]).collect()
    }

    fn described_call(&self, found: &RuleMatch, id: CallId, scope: &Scope) -> Option<Call> {
        let (name, input) = found.tool()?;
        let caller = Caller::new(scope.thread.clone(), scope.folder, scope.test_runners);
        let tool = match self.tools.get(&name) {
            None => return Some(caller.call(&ANY_TOOLS, id, &name, &input)),
            Some(ToolKind::Shell) => Tool::Shell,
            Some(ToolKind::Read) => Tool::ReadFile,
            Some(ToolKind::Search) => Tool::Search,
            Some(ToolKind::Write) => Tool::WriteFile,
            Some(ToolKind::Edit) => Tool::EditFile,
            Some(ToolKind::Plan) => Tool::UpdatePlan,
            Some(ToolKind::Delegate) => Tool::Delegate,
            Some(ToolKind::Wait) => Tool::Poll(None),
        };
        Some(caller.call_of(tool, id, &name, &input))
    }

    fn spending(&mut self, found: &RuleMatch, usage: Usage, thread: ThreadId) -> Observation {
        Observation::Usage(ResponseUsage {
            thread,
            response: self.id(found),
            model: found.text("model").unwrap_or_default(),
            usage,
            cost: millionths(found.number("cost")),
            ..ResponseUsage::default()
        })
    }
}
