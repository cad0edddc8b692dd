//! The agent behind `supervise demo`. A script decides what it does, but its hooks, edits and tests are real.

mod actor;
mod project;

use std::path::Path;

use anyhow::Result;

pub use self::actor::act;
pub use self::project::{BUDGET, create_project};
use super::{Adapter, Agent, CommandLine, Context, Gate, Hook, Origin, Payload, PreparedCommand};
use crate::facts::{AgentFeatures, Call, CallResult, HookPoint, Observation};

pub const NAME: &str = "demo";
/// Holds the shell command that the agent runs as its hook.
const GATE_VARIABLE: &str = "SUPERVISE_GATE";

pub struct Demo;

impl Agent for Demo {
    fn name(&self) -> &str {
        NAME
    }

    fn features(&self) -> AgentFeatures {
        AgentFeatures {
            can_add_context_before_request: true,
            hooks_end_turns: true,
            ..AgentFeatures::default()
        }
    }

    fn adapter(&self, _origin: Origin) -> Box<dyn Adapter> {
        Box::new(Self)
    }
}

impl Adapter for Demo {
    fn prepare(&mut self, command: CommandLine, gate: &Gate, _scratch: &Path) -> Result<PreparedCommand> {
        Ok(PreparedCommand {
            command: command.with_flags([]),
            env: vec![(GATE_VARIABLE.into(), gate.command.clone().into())],
        })
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        match payload.event.as_str() {
            "PreModelRequest" => payload.waiting_at(HookPoint::BeforeModelRequest),
            "PreToolUse" => {
                let call = Call::shell(
                    payload.call_id(),
                    payload.thread(),
                    payload.text("command"),
                    &payload.cwd,
                    context.test_runners,
                );
                let said =
                    Observation::Said { thread: payload.thread(), text: payload.text("said").to_owned() };
                Hook { observations: vec![said], ..payload.before(call) }
            }
            "PostToolUse" => {
                let exit_code =
                    payload.fields["exit_code"].as_i64().and_then(|code| i32::try_from(code).ok());
                let result = CallResult::of(
                    payload.call_id(),
                    payload.text("output").to_owned(),
                    Some(exit_code == Some(0)),
                );
                Hook::observing(Observation::Result(CallResult { exit_code, ..result }))
            }
            _ => payload.read_turn_event(),
        }
    }
}
