//! The agent's processes: starting them under a keeper, freezing them, and ending them.
//!
//! Only descendants of our own keeper are ever signalled, or an agent that a person has attached us to.

mod atomic_write;
mod census;
pub mod command;
mod freezer;
mod identity;
mod interruption;
pub mod keeper;
pub mod own_binary;
mod table;
mod trace;
mod tree;

use std::process::ExitCode;

pub use rustix::process::Pid;

pub use self::atomic_write::{Durability, write_atomically};
pub use self::census::{Process, environment};
pub use self::freezer::{Freezer, Stopped};
pub use self::identity::Identity;
pub use self::interruption::Interruption;
pub use self::table::{
    ancestors, descriptor, is_ignoring, is_in_foreground, is_stopped, listening_ports, open_files,
};
pub use self::trace::may_trace_others;
pub use self::tree::Tree;

/// Runs one of our helper processes, if that is what this process was started as.
pub fn dispatch() -> Option<ExitCode> {
    match std::env::args_os().next()?.to_str()? {
        keeper::NAME => Some(keeper::main()),
        keeper::STARTER_NAME => Some(keeper::start_agent()),
        _ => None,
    }
}

/// Makes orphans our children, so that a daemon cannot leave the tree. Only Linux can.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}
