//! Works out what a shell command does, and what its output shows.
//!
//! Everything here is pure, and runs while the agent waits for an answer to its hook. So no input may
//! panic or take long, and regexes are compiled once, on first use.
//!
//! Where the output is ambiguous we say nothing, or call two failures different: a missed repeat costs
//! one more try, while a false repeat interrupts a healthy run.

pub mod authorship;
mod crash;
mod edits;
mod file_kind;
mod fingerprint;
mod intent;
mod output;
mod patch;
mod prose;
mod result;
mod runners;
pub mod shell;
mod verdict;

pub use authorship::{Suspect, written_according_to};
pub use edits::{
    adds_test, defines_a_test, first_changed_lines, is_debugging, is_failed_comparison, is_inside_test,
    is_renaming, reworks, shows_pass_of, shows_test_run, weakening,
};
pub use file_kind::{
    belongs_to_tests, changes_only_comments, configures_runner, is_beside_the_work, is_document, is_script_of,
};
pub use intent::intent_of;
pub use patch::patch_paths;
pub use prose::{
    SelfReportLabel, asks_to_change_tests, claim_in, first_sentence, is_about_all_tests, is_chinese,
    is_nothing, issues_in, self_report_line, theory_in,
};
pub use result::{digest, is_invalid};
pub use shell::{Script, is_known_tool, opaque_check};
pub use verdict::{Reading, Verdict, judge, read_result};
