//! cargo-nextest. The panics that it quotes are read by `cargo`.

use super::{Report, count, with_rest};
use crate::text::is_among;

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, _) in with_rest(lines) {
        let Some((status, rest)) = line.split_once(" [") else { continue };
        let Some((_, subject)) = rest.split_once("s] ") else { continue };
        if status == "Summary" {
            report.add_counts(count(subject, "passed"), count(subject, "failed timed"));
        } else if is_among(status, "FAIL TIMEOUT ABORT SIGABRT SIGSEGV SIGKILL") {
            report.add_test(subject.rsplit(' ').next().unwrap_or(subject));
        }
    }
}
