//! The agent's processes: starting them under a keeper, freezing them, and ending them.
//!
//! Only descendants of our own keeper are ever looked at or signalled.

mod identity;
pub mod keeper;
mod table;
mod tree;

use std::process::ExitCode;

pub use rustix::process::Pid;

pub use self::identity::Identity;
pub use self::table::{is_ignoring, is_stopped, open_files};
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
