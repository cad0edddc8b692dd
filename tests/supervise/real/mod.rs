//! The real agents, on the scripted model. `tests/agents/run` installs them, and runs these sealed off.

/// Makes a test for each of these agents out of each function that takes an agent.
macro_rules! on_agents {
    (@cases $test:ident [$($agent:ident)*]) => {
        $(#[test]
        #[ignore = "needs the real agents: run tests/agents/run"]
        fn $agent() {
            super::$test(super::Agent::named(stringify!($agent)));
        })*
    };
    ($agents:tt $($test:ident),* $(,)?) => {
        $(mod $test {
            on_agents!(@cases $test $agents);
        })*
    };
}

/// The same, for the agents that have a gate.
macro_rules! on_each_agent {
    ($($test:ident),* $(,)?) => {
        on_agents!([codex claude gemini opencode] $($test),*);
    };
}

mod attach;
mod beside;
mod chat;
mod claude_spend;
mod client;
mod codex_spend;
mod doctor;
mod editors;
mod enabled;
mod headless;
mod hooked;
mod interactive;
mod judging;
mod keyboard;
mod kills;
mod many;
mod nested;
mod phone;
mod plan;
mod profiled;
mod quota;
mod resuming;
mod rig;
mod tmux;
