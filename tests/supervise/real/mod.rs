//! The real agents, on the scripted model. `tests/agents/run` installs them, and runs these sealed off.

/// Makes a test for each agent out of a function that takes the agent.
macro_rules! on_each_agent {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            #[test]
            #[ignore = "needs the real agents: run tests/agents/run"]
            fn codex() {
                super::$test(super::Agent::Codex);
            }

            #[test]
            #[ignore = "needs the real agents: run tests/agents/run"]
            fn claude() {
                super::$test(super::Agent::Claude);
            }
        })*
    };
}

mod doctor;
mod headless;
mod interactive;
mod judging;
mod kills;
mod resuming;
mod rig;
mod tmux;
