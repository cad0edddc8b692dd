//! A private world for each test, and ways to wait for things to happen in it.

mod project;
mod terminal;
mod trace;
mod workers;

use std::process::Output;
use std::thread;
use std::time::{Duration, Instant};

pub use self::project::{Job, Project};
pub use self::terminal::Terminal;
pub use self::trace::Trace;

pub const DEADLINE: Duration = Duration::from_secs(90);

/// Waits for `probe` to succeed. Its last error is the failure's message.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Result<T, String>) -> T {
    wait_up_to(DEADLINE, what, probe)
}

#[track_caller]
pub fn wait_up_to<T>(deadline: Duration, what: &str, mut probe: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match probe() {
            Ok(found) => return found,
            Err(seen) => assert!(started.elapsed() < deadline, "gave up waiting for {what}:\n{seen}"),
        }
        thread::sleep(Duration::from_millis(15));
    }
}

/// Lets real time go by, where that is the very thing under test.
pub fn let_pass(time: Duration) {
    thread::sleep(time);
}

/// The key hints that a form shows once it takes keys.
pub const FORM_IS_READY: &str = "Press a letter";

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
pub fn assert_exit(output: &Output, code: i32) {
    assert_eq!(output.status.code(), Some(code), "stdout:\n{}\nstderr:\n{}", stdout(output), stderr(output));
}

/// Ignores how the text was wrapped.
#[track_caller]
pub fn assert_says(text: &str, expected: &str) {
    let unwrapped = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(unwrapped.contains(expected), "`{expected}` is not in:\n{text}");
}

/// The state letter of a process that this test started, or `None` once it is dead.
pub fn process_state(pid: i32) -> Option<char> {
    output_of("ps", &["-o", "stat=", "-p", &pid.to_string()])
        .trim()
        .chars()
        .next()
        .filter(|state| *state != 'Z')
}

#[track_caller]
pub fn wait_for_end(agent: i32) {
    wait_for("the agent to end", || process_state(agent).map_or(Ok(()), |state| Err(state.to_string())));
}

/// The children of a process that this test started.
pub fn children(pid: i32) -> Vec<i32> {
    output_of("pgrep", &["-P", &pid.to_string()])
        .split_whitespace()
        .map(|child| child.parse().unwrap())
        .collect()
}

/// `ps` and `pgrep` work on macOS too, which has no `/proc`.
fn output_of(program: &str, arguments: &[&str]) -> String {
    stdout(&std::process::Command::new(program).args(arguments).output().unwrap())
}

pub fn signal(pid: i32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), signal).unwrap();
}
