//! Secrets that only their value or their file gives away.

use super::*;

const EXPORT: &str =
    "supervise report --html ~/out.html --otlp ~/out.otlp >~/out.txt; supervise handoff >~/out.md
    supervise show --json >~/out.json; cat ~/out.* ~/.local/state/supervise/runs/*/journal.jsonl";

#[test]
fn values_from_the_environment_and_env_files_and_ignored_contents_are_never_shown() {
    let mut project = project();
    project.env.push(("SERVICE_TOKEN".into(), "FromEnvironment7".into()));
    project.shell("printf 'DB_PASS=FromEnvFile7\\nPLAIN=IgnoredLine7\\n' >.env; echo IgnoredRow7 >dev.db");
    project.write("../home/line", "IgnoredEdit7\n");
    let script = "call 'echo FromEnvironment7 FromEnvFile7 >b.py; false'; call 'cat ~/line >>.env; cp ~/line dev.db; mv .env .env.old'";
    supervise(&project, script);
    let exported = project.shell(EXPORT);
    assert!(
        exported.contains("not shown, since it may hold secrets") && exported.contains("[masked] [masked]")
    );
    for secret in ["FromEnvironment7", "FromEnvFile7", "IgnoredLine7", "IgnoredRow7", "IgnoredEdit7"] {
        assert!(!exported.contains(secret), "{secret}");
    }
}

#[test]
fn a_secret_in_done_when_is_masked_in_the_journal_and_exact_in_a_resume() {
    let project = project();
    let agent = project.agent("[ -e ~/started ] || { touch ~/started; exit 3; }");
    project.run(&format!("supervise --done-when 'API_KEY=InDoneWhen7 printenv API_KEY >~/given' {agent}"));
    project.shell("supervise resume --yes");
    assert_eq!(project.read("../home/given"), "InDoneWhen7\n");
    assert!(!project.shell(EXPORT).contains("InDoneWhen7"));
}
