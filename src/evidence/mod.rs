//! Tells what a shell command does, and what its output shows.
//!
//! Everything here is pure, but for the list of known secrets, and runs while the agent waits for an answer to its hook. So no input may
//! panic or take long, and regexes are compiled once, on first use.
//!
//! Where the output is ambiguous we say nothing, or call two failures different: a missed repeat costs
//! one more try, while a false one interrupts a healthy run.

mod check;
mod crash;
mod edits;
mod fingerprint;
mod output;
mod patch;
mod prose;
mod result;
mod runners;
mod secrets;
pub(crate) mod shell;
mod text;
mod verdict;

pub use check::{Check, CheckKind};
pub use edits::{Weakening, defines_a_test, is_debugging, is_renaming, reworks, weakening};
pub use fingerprint::short_hash;
pub use patch::patch_paths;
pub use prose::{claim_in, first_sentence, is_nothing, issues_in, theory_in};
pub use result::{digest, is_invalid};
#[cfg(test)]
pub use secrets::secrets_in_env_file;
pub use secrets::{learn_env_file, learn_variables, mask_secrets, masked_command};
pub use shell::{Action, Outline, Pace, Script, Step};
pub use text::{clip, plain_text};
pub use verdict::{Failure, Verdict, judge};

/// A `&'static Regex` that is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("built-in patterns are valid"));
        &*COMPILED
    }};
}
pub(crate) use pattern;
