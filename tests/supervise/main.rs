//! End-to-end tests of the binary. Those under `real` need the agents, and `tests/agents/run` starts them.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod bad_input;
mod control;
mod dashboard;
mod foreground;
mod notifying;
mod past;
mod processes;
mod real;
mod reports;
mod resume;
mod rollback;
mod support;
