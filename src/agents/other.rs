//! Any other command. We see its files and its time, and hold it by freezing.

use std::path::Path;

use anyhow::Result;

use super::{Adapter, Agent, CommandLine, Context, Hook, Invocation, Payload, Prepared};
use crate::engine::Abilities;
use crate::journal::Enforcement;

pub const AGENT: Agent = Agent {
    name: "other",
    programs: &[],
    enforcement: Enforcement::Freeze,
    abilities: Abilities { barrier_speaks: false, refusal_lost_after: None },
    checks: None,
    inspect: |_| Ok(Invocation::default()),
    converse: None,
    adapter: |_| Box::new(Other),
};

struct Other;

impl Adapter for Other {
    fn prepare(&self, command: CommandLine, _gate: &str, _scratch: &Path) -> Result<Prepared> {
        Ok(Prepared { command: command.with_flags([]), env: Vec::new() })
    }

    fn read_hook(&mut self, _payload: &Payload, _context: &Context) -> Hook {
        Hook::default()
    }
}
