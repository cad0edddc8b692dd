//! End-to-end tests of the binary. Those under `real` need the agents, and `tests/agents/run` starts them.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod alias;
mod attaching;
mod bad_day;
mod bad_input;
mod ci_examples;
mod completions;
mod config_limits;
mod control;
mod daily;
mod dashboard;
mod exports;
mod foreground;
mod hostile_text;
mod json_fields;
mod languages;
mod list;
mod notifying;
mod past;
mod plans;
mod processes;
mod profile_hooks;
mod real;
mod releases;
mod reports;
mod resume;
mod review;
mod rollback;
mod support;
mod usage;
mod work;
