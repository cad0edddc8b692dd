//! Reads the payloads of a profile's hook, and words our replies as its agent wants them.

use std::path::Path;

use serde_json::Value;
use serde_json_path::JsonPath;

use super::calls::Source;
use super::rules::{RuleMatch, Scope, Translator, text_at};
use super::wire::{Output, PAYLOAD};
use crate::agents::hook::TAKEN_OVER;
use crate::agents::{Context, Hook, Payload};
use crate::config::profile::{self, Event};
use crate::facts::{CallId, HookPoint, Observation, Reply, ThreadId, hash, push_bounded};

const MAX_REMEMBERED: usize = 256;

/// A session that the hooks have begun to name.
pub struct NewSession {
    pub id: String,
    /// The agent has done nothing in the session since it started, so what the logs hold is from before.
    pub is_before_work: bool,
}

#[derive(Default)]
pub struct HookReader {
    pub has_heard: bool,
    session: Option<String>,
    /// For the adapter, which then follows that session's logs.
    pub new_session: Option<NewSession>,
    subagent_sessions: Vec<String>,
    /// The calls that wait for a reply, each by the hash of its payload.
    held_calls: Vec<(u64, CallId)>,
    pub unsent_note: Option<String>,
}

impl HookReader {
    pub fn has_named_session(&self) -> bool {
        self.session.is_some()
    }

    pub fn read(
        &mut self,
        hook: &profile::Hook,
        payload: &Payload,
        translator: &mut Translator,
        folder: &Path,
        context: &Context,
    ) -> Hook {
        let row = &payload.fields[PAYLOAD];
        let matches = matches_in(hook, &payload.event, row);
        let field = |name: &str, usual_key: &str, place: &Option<JsonPath>| {
            let own = matches.iter().find_map(|found| found.named_text(name));
            own.or_else(|| text_at(row, usual_key, place.as_ref())).filter(|text| !text.is_empty())
        };
        let session = field("session", "session_id", &hook.session);
        let thread = self.thread(field("thread", "agent_id", &hook.thread), session.as_ref(), translator);
        let mut read = Hook::default();
        if !std::mem::replace(&mut self.has_heard, true) {
            translator.calls.expect_hooks();
            if hook.rules().any(|rule| rule.event.is_usage()) {
                read.observations.push(Observation::LogFound);
            }
        }
        if let Some(id) = session.filter(|id| thread.is_main() && self.session.as_ref() != Some(id)) {
            let is_before_work =
                matches.iter().any(|found| matches!(found.rule.event, Event::Start | Event::Prompt));
            self.session = Some(id.clone());
            read.observations.push(Observation::SessionStarted(id.clone()));
            self.new_session = Some(NewSession { id, is_before_work });
        }
        let folder = folder.join(field("folder", "cwd", &hook.folder).unwrap_or_default());
        let folder = folder.components().as_path();
        let scope = Scope { source: Source::Hook, thread, folder, test_runners: context.test_runners };
        for found in &matches {
            if let Some(point) = self.read_event(found, row, &scope, translator, &mut read.observations) {
                read.waits = Some((scope.thread.clone(), point));
            }
        }
        read
    }

    /// Some agents give a sub-agent a session of its own, and name no thread in most of its hooks.
    fn thread(
        &mut self,
        named: Option<String>,
        session: Option<&String>,
        translator: &Translator,
    ) -> ThreadId {
        let Some(session) = session else { return ThreadId(named.unwrap_or_default()) };
        let is_other = self.session.as_ref().is_some_and(|main| main != session);
        // The main thread cannot change its session while it waits for a call.
        let is_subagent =
            named.as_ref() == Some(session) || (is_other && translator.calls.has_open_call(&ThreadId::MAIN));
        if is_subagent && !self.subagent_sessions.contains(session) {
            push_bounded(&mut self.subagent_sessions, session.clone(), MAX_REMEMBERED);
        }
        ThreadId(
            named
                .or_else(|| self.subagent_sessions.contains(session).then(|| session.clone()))
                .unwrap_or_default(),
        )
    }

    /// Returns the point at which the agent now waits, if this event holds the agent.
    fn read_event(
        &mut self,
        found: &RuleMatch,
        row: &Value,
        scope: &Scope,
        translator: &mut Translator,
        observations: &mut Vec<Observation>,
    ) -> Option<HookPoint> {
        let event = found.rule.event;
        if matches!(event, Event::Request | Event::TurnEnd | Event::Interrupt) {
            translator.calls.close_thread(&scope.thread);
        }
        // The agent has begun another turn, so our note was typed.
        if matches!(event, Event::Prompt | Event::Call | Event::TurnEnd) && scope.thread.is_main() {
            self.unsent_note = None;
        }
        match event {
            Event::Prompt => return Some(HookPoint::Prompt(found.prompt())),
            Event::Request => return Some(HookPoint::BeforeModelRequest),
            Event::TurnEnd => {
                return Some(HookPoint::TurnEnd { message: found.text("text").unwrap_or_default() });
            }
            Event::Interrupt if scope.thread.is_main() => observations.push(Observation::Interrupted),
            Event::Interrupt => observations.push(Observation::TurnEnded(Some(scope.thread.clone()))),
            _ => observations.extend(translator.translate(found, scope)),
        }
        let is_held_call =
            |seen: &mut Observation| event == Event::Call && matches!(seen, Observation::Call(_));
        let Observation::Call(call) = observations.pop_if(is_held_call)? else { return None };
        push_bounded(&mut self.held_calls, (hash(row.to_string()), call.id.clone()), MAX_REMEMBERED);
        Some(HookPoint::BeforeCall(call))
    }

    /// The line for the gate.
    pub fn answer(
        &mut self,
        hook: &profile::Hook,
        payload: &Payload,
        reply: &Reply,
        translator: &mut Translator,
    ) -> String {
        let answers = &hook.answer;
        let refusal = match reply {
            Reply::Refuse(note) => Some(note.clone()),
            Reply::Ask(note) | Reply::Reject(note) => Some(note.english()),
            Reply::EndTurn => Some(TAKEN_OVER.to_owned()),
            Reply::Pass | Reply::Inform(_) | Reply::GoOn(_) | Reply::Restart(_) => None,
        };
        let call = self.take_held_call(hook, payload);
        let output = match (call.zip(refusal), reply, &answers.go_on) {
            (Some((call, note)), ..) => {
                translator.calls.close(&call);
                Output::of(answers.refuse.as_ref()).with_note(&note)
            }
            (_, Reply::GoOn(note), Some(go_on)) => Output::of(go_on.as_ref()).with_note(note),
            _ => Output::of_pass(answers),
        };
        if let Reply::Restart(note) = reply {
            self.unsent_note = Some(note.clone());
        }
        serde_json::to_string(&output).expect("an output is plain data")
    }

    fn take_held_call(&mut self, hook: &profile::Hook, payload: &Payload) -> Option<CallId> {
        // The payload of another hook may hold the whole conversation, which is slow to hash.
        hook.rules().find(|rule| rule.event == Event::Call && rule.on.contains(&payload.event))?;
        let key = hash(payload.fields[PAYLOAD].to_string());
        let index = self.held_calls.iter().rposition(|(own, _)| *own == key)?;
        Some(self.held_calls.remove(index).1)
    }
}

/// A hook holds one thing, and a part of a payload is one result. Of several rules for these, the first counts.
fn matches_in<'a>(hook: &'a profile::Hook, name: &String, row: &'a Value) -> Vec<RuleMatch<'a>> {
    let holds = |found: &RuleMatch| {
        matches!(found.rule.event, Event::Prompt | Event::Request | Event::Call | Event::TurnEnd)
    };
    let mut matches: Vec<RuleMatch> = Vec::new();
    let mut held = None;
    for found in hook.rules().filter(|rule| rule.on.contains(name)).flat_map(|rule| RuleMatch::all(rule, row))
    {
        let is_same_result = |earlier: &RuleMatch| {
            earlier.rule.event == Event::Result && std::ptr::eq(earlier.part, found.part)
        };
        if holds(&found) {
            held.get_or_insert(found);
        } else if found.rule.event != Event::Result || !matches.iter().any(is_same_result) {
            matches.push(found);
        }
    }
    matches.extend(held);
    matches
}
