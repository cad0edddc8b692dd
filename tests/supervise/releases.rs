//! What each release stored must open whole in every later one. `tests/fixtures/releases/make` records it.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::*;

/// Where the archives were made.
const ORIGIN: &str = "/tmp/supervise-release";

/// Each release's archive, unpacked over a project and its home.
fn releases() -> Vec<Project> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/releases");
    assert!(folder.join("0.1.0.tar.gz").exists());
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let unpack = |archive: &Path| {
        let project = Project::without_repository();
        let top = project.root.parent().unwrap().display();
        project.shell(&format!(
            "cd .. && tar -xzf {} --no-same-owner && grep -rlI {ORIGIN} . | xargs perl -pi -e 's|{ORIGIN}|{top}|g'",
            archive.display()
        ));
        project
    };
    paths.filter(|path| path.extension() == Some("gz".as_ref())).map(|archive| unpack(&archive)).collect()
}

/// A later version may add fields, and nothing else.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then {
                assert_holds(
                    now.get(key).unwrap_or_else(|| panic!("{place}/{key} has gone")),
                    then,
                    &format!("{place}/{key}"),
                );
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "at {place}"),
    }
}

fn assert_prints_as_then(project: &Project, command: &str, recorded: &str) {
    let [now, then] = [project.shell(command), project.read(&format!("../expected/{recorded}"))];
    assert_holds(&serde_json::from_str(&now).unwrap(), &serde_json::from_str(&then).unwrap(), "");
}

#[test]
fn a_run_reads_the_same_and_its_snapshots_restore_without_the_repository() {
    for project in releases() {
        assert_prints_as_then(&project, "supervise show --json", "run.json");
        project
            .shell("rm -rf .git; supervise report --html ~/report.html; supervise rollback --to start --yes");
        assert_says(&project.read("../home/report.html"), "-never committed");
        assert_eq!(
            project.shell("cksum $(cut -d' ' -f3 ../expected/start)"),
            project.read("../expected/start")
        );
    }
}

#[test]
fn a_run_resumes() {
    for project in releases() {
        project.shell("touch ~/ready; supervise resume --yes");
        assert!(project.has("resumed"));
    }
}

#[test]
fn a_plan_reads_the_same_and_goes_on_without_repeating_a_task() {
    for project in releases() {
        assert_prints_as_then(&project, "supervise plan show --json", "plan.json");
        project.shell("touch ~/ready; supervise plan retry second; supervise plan resume");
        assert_eq!(project.read("../home/first-ran"), "\n");
        assert_says(&project.shell("git log --all --name-only --format="), "second");
    }
}

#[test]
fn a_plan_on_a_worker_reads_the_same_and_collects_the_work_that_waits_there() {
    let with_worker: Vec<Project> =
        releases().into_iter().filter(|project| project.has("../remote")).collect();
    assert!(!with_worker.is_empty());
    for project in with_worker {
        project.add_workers(&["one"]);
        assert_prints_as_then(&project, "cd ../remote; supervise plan show --json", "remote.json");
        let merged = project
            .shell("cd ../remote; supervise plan resume >&2; git show result:merged result:uncollected");
        assert_eq!([merged, project.read("../home/remote-starts")], ["merged\nuncollected\n"; 2]);
    }
}

#[test]
fn budgets_themes_profiles_and_plans_load() {
    for project in releases() {
        for (folder, command) in [
            ("budgets", "supervise --budget $file -- true"),
            ("themes", "supervise --theme $file -- true"),
            ("profiles", "supervise --agent $file -- true"),
            ("plans", "supervise plan check $file"),
        ] {
            project.shell(&format!("for file in ../files/{folder}/*.toml; do {command} || exit; done"));
        }
    }
}
