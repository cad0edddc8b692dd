//! Works out from a call's output what the call has run, where its command does not say.

use super::signs::is_banner;
use crate::evidence::Script;
use crate::facts::check::Breadth;
use crate::facts::{Check, CheckKind};

/// How many of a task runner's echoed commands are parsed.
const MAX_ECHOES: usize = 8;

/// Makes `check` a test, now that its output is known to be a test runner's report. Returns whether it was a round.
pub fn promote(check: &mut Check) -> bool {
    if check.kind == CheckKind::Test {
        return false;
    }
    // Of `npm run lint && ./ci`, the script is the likelier source of the report.
    let candidates = check.invocations.iter_mut().filter(|run| run.may_test.is_some());
    let Some(source) = candidates.max_by_key(|run| run.kind == CheckKind::Script) else { return false };
    source.kind = CheckKind::Test;
    check.kind = CheckKind::Test;
    source.may_test == Some(Breadth::Round)
}

/// Notes the test command that a task has started, if the task runner has printed one, as in `$ go test ./...`.
pub fn add_started_command(check: &mut Check, lines: &[&str]) {
    let mut tests = check.invocations.iter_mut().filter(|run| run.kind == CheckKind::Test);
    let (Some(task), None) = (tests.next(), tests.next()) else { return };
    // In a workspace, the command runs in another folder.
    if !task.program.contains(" run ") || !task.packages.is_empty() {
        return;
    }
    let echoes =
        lines.iter().filter(|line| is_banner(line)).filter_map(|line| line.get(2..)).take(MAX_ECHOES);
    // A command that is cut short may have had a filter.
    let checks = echoes.filter(|echo| !echo.ends_with('…')).filter_map(|echo| Script::parse(echo, &[]).check);
    let mut started = checks.flat_map(|check| check.invocations).filter(|run| run.kind == CheckKind::Test);
    let has_arguments = !(task.targets.is_empty() && task.names.is_empty() && task.exclusions.is_empty());
    if let (Some(mut run), None, false) = (started.next(), started.next(), has_arguments)
        && run.folder.is_empty()
    {
        run.folder.clone_from(&task.folder);
        task.started = Some(Box::new(run));
    }
}
