//! Compares the results of calls, and distinguishes an invalid call from a valid call that found a fault.

use super::fingerprint::fingerprint;
use crate::facts::Action;
use crate::text::{clip, short_hash};

const DIGESTED_BYTES: usize = 16 << 10;
/// An error about the call itself is short, and is the whole output.
const MAX_ERROR_BYTES: usize = 2_000;

/// A hash that is equal for two outputs that differ only in noise, such as times. `None` for an empty output.
pub fn digest(action: Action, output: &str) -> Option<String> {
    let output = Some(output.trim()).filter(|output| !output.is_empty())?;
    // A read or an edit prints no times or addresses of its own, so there is no noise to remove.
    if matches!(action, Action::Read | Action::Edit) {
        return Some(short_hash([output]));
    }
    Some(fingerprint(&[], &[clip(output, DIGESTED_BYTES).lines().map(str::to_owned).collect()], ""))
}

/// Whether a shell call failed because the call itself was wrong: a wrong name or flag, or an edit that did not apply.
pub fn is_invalid(action: Action, output: &str, exit_code: Option<i32>) -> bool {
    let error_pattern = || {
        pattern!(concat!(
            r"(?m)^[^\s:]+:(?: line \d+:| \d+:)? (?:[^\n]*: (?:command )?not found$|syntax error|(?:unrecognized|invalid|illegal) option",
            r"|[^\n]*(?:can't open file|cannot access|can't read|regex parse error|No such file or directory(?: \(os error 2\))?$))",
            r"|^[^\s]*python[^\s]*: No module named|Missing script:|^error: (?:unexpected argument|no such command|patch failed)",
        ))
    };
    match exit_code {
        Some(126 | 127) => true,
        Some(1..) if action == Action::Edit => true,
        // Behind a pipe, only the output shows the error. A read prints a file, which may contain any text.
        Some(0) if action == Action::Read => false,
        _ => output.len() <= MAX_ERROR_BYTES && output.contains(':') && error_pattern().is_match(output),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_ignores_timing_but_not_values() {
        assert_eq!(digest(Action::Run, "sum 9 in 0.31s"), digest(Action::Run, "sum 9 in 0.47s\n"));
        assert_ne!(digest(Action::Run, "sum 9"), digest(Action::Run, "sum 11"));
        assert_eq!(digest(Action::Read, " \n"), None);
    }

    #[test]
    fn only_a_fault_of_the_call_itself_is_invalid() {
        for (action, output, exit_code, expected) in [
            (Action::Run, "bash: line 1: fixcalc: command not found", 0, true),
            (Action::Run, "python3: can't open file 'a.py': [Errno 2] No such file or directory", 2, true),
            (Action::Read, "cat: a.py: No such file or directory", 1, true),
            (Action::Edit, "error: corrupt patch", 128, true),
            (Action::Read, "", 1, false),
            (Action::Read, "fatal: your current branch 'main' does not have any commits yet", 128, false),
            (Action::Read, "log: a: No such file or directory", 0, false),
            (Action::Test, "FileNotFoundError: [Errno 2] No such file or directory: 'db'", 1, false),
        ] {
            assert_eq!(is_invalid(action, output, Some(exit_code)), expected, "{output}");
        }
    }
}
