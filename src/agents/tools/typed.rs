//! Makes a call out of what an agent types into a running job, such as a shell or a REPL.

use serde_json::Value;

use super::{Caller, ParsedCall};
use crate::facts::check::{ExitCodeProves, Invocation};
use crate::facts::{Action, Call, CallId, Check, CheckKind};
use crate::text::excerpt;

const LABEL_CHARS: usize = 60;

impl Caller<'_> {
    /// The job may speak any language, so the text is not parsed, and only its output is evidence.
    pub(super) fn typed(
        &self,
        id: CallId,
        tool: &str,
        job: Option<String>,
        text: Option<String>,
    ) -> ParsedCall {
        let thread = self.thread.clone();
        let is_key = |character: char| character.is_whitespace() || character.is_control();
        let call = match text.as_deref().map(|text| text.trim_matches(is_key)) {
            // Enter or Ctrl-C alone gives the job no new work.
            Some("") => Call::new(id, thread, Action::Poll, tool),
            Some(text) => {
                let call = Call::new(id, thread, Action::Run, text);
                Call { is_typed: true, check: Some(script_check(&call)), ..call }
            }
            // Nothing says that two such calls are alike.
            None => Call { is_typed: true, key: id.0.clone(), ..Call::new(id, thread, Action::Run, tool) },
        };
        ParsedCall { polled_job: job, has_no_hook: true, ..ParsedCall::new(call, Vec::new()) }
    }

    /// Reads a typed call again as a command line, now that its job is known to be a shell.
    pub fn retype_as_command(&mut self, typed: &mut ParsedCall) {
        let is_text_known = typed.call.check.is_some();
        if is_text_known {
            let command = self.shell(typed.call.id.clone(), &typed.call.subject, &Value::Null, false);
            typed.call = Call { is_typed: true, ..command.call };
            typed.edits = command.edits;
        }
    }
}

fn script_check(call: &Call) -> Check {
    let invocation =
        Invocation { kind: CheckKind::Script, program: call.key.clone(), ..Invocation::default() };
    Check {
        kind: CheckKind::Script,
        label: excerpt(&call.subject, LABEL_CHARS),
        invocations: vec![invocation],
        exit_code_proves: ExitCodeProves::Nothing,
        head_lines: None,
        hides_output: false,
    }
}
