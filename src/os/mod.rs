//! The operating system: reading the process table, and starting, freezing and ending the agent's processes.
//!
//! `linux.rs` and `macos.rs` offer the same functions, and no other file depends on the platform.
//! We signal only descendants of our own keeper, and an agent that a person has attached us to.

mod atomic_write;
pub mod command;
mod desktop;
mod freezer;
mod identity;
mod interruption;
pub mod keeper;
mod listing;
mod orphans;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;
mod private_folder;
mod table;
#[cfg(test)]
mod tests;
mod tree;

use std::process::ExitCode;

pub use rustix::process::Pid;

pub use self::atomic_write::{Durability, write_atomically};
pub use self::desktop::show_notification;
pub use self::freezer::{Freezer, Stopped};
pub use self::identity::Identity;
pub use self::interruption::Interruption;
pub use self::listing::{Listing, Member};
pub use self::platform::{
    IS_MACOS, adopt_orphans, descriptor, environment, error_output, files_being_written, has_desktop,
    installed_binary, is_adopting_orphans, is_ignoring, listening_ports, may_trace_others, open_files,
    running_binary,
};
pub use self::private_folder::create_private_folder;
pub use self::table::{
    Process, ancestors, are_in_one_session, has_terminal_output, is_in_foreground, is_stopped, output_files,
};
pub use self::tree::{Job, Tree, owner_of_hook};

/// Runs one of our helper processes, if that is what this process was started as.
pub fn dispatch() -> Option<ExitCode> {
    match std::env::args_os().next()?.to_str()? {
        keeper::NAME => Some(keeper::main()),
        keeper::STARTER_NAME => Some(keeper::start_agent()),
        _ => None,
    }
}
