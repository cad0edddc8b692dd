use std::collections::HashSet;

use super::*;
use crate::config::{Dirs, load_budget};
use crate::facts::Counter;

const PLAN: &str = r#"goal = "Add login"
agent = ["codex", "exec", "{prompt}"]
attempts = 2

[ceiling]
cost = 5.0

[[task]]
id = "schema"
prompt = "Add the table"

[[task]]
id = "model"
prompt = "Add the model"
needs = ["schema"]
budget = "feature"
attempts = 1
"#;

fn read(text: &str) -> Result<Plan, String> {
    let dirs = Dirs { state: "/none".into(), config: "/none".into() };
    let mut reader = PlanReader {
        budget: &mut |choice| load_budget(&dirs, &dirs.state, choice, &[], &mut |_, _| None),
        check_agent: &|_, _, _| Ok(()),
        check_branch: &|_| Ok(()),
        finished: &HashSet::from(["merged".to_owned()]),
    };
    reader.text("plan", text).map_err(|error| error.to_string())
}

fn as_json(toml: &str) -> String {
    serde_json::to_string_pretty(&toml.parse::<toml::Table>().unwrap()).unwrap()
}

#[test]
fn toml_and_json_read_the_same_with_defaults_filled_in() {
    let plan = read(PLAN).unwrap();
    assert_eq!(read(&as_json(PLAN)).unwrap(), plan);
    let attempts: Vec<u32> = plan.tasks.iter().map(|task| task.attempts).collect();
    assert_eq!((attempts, plan.ceiling.get(Counter::Cost)), (vec![2, 1], Some(5_000_000)));
    assert_eq!(plan.tasks[1].agent, ["codex", "exec", "{prompt}"]);
    assert_eq!((&*plan.budgets[""].name, &*plan.budgets["feature"].name), ("default", "feature"));
}

#[test]
fn each_fault_is_pointed_at_in_either_form() {
    for (old, new, message, place) in [
        (r#"["schema"]"#, r#"["shema"]"#, "did you mean `schema`?", r#""shema""#),
        (r#"["schema"]"#, r#"["model"]"#, "cycle: model -> model", r#""model""#),
        ("the table\"", "the table\"\nneeds = ['model']", "cycle: schema -> model -> schema", "model"),
        (r#"id = "model""#, r#"id = "Schema""#, "two tasks have the id `Schema`", r#""Schema""#),
        (r#"id = "model""#, r#"id = "../model""#, "no safe name", "../model"),
        (r#"id = "model""#, r#"id = "a.lock""#, "no safe name", "a.lock"),
        (r#"id = "model""#, r#"id = "-f""#, "no safe name", "-f"),
        (r#""feature""#, r#""featur""#, "no budget named `featur`", "featur"),
        ("attempts = 1", "attempts = 0", "is zero", "attempts"),
        ("attempts = 1", "atempts = 1", "did you mean `attempts`?", "atempts"),
        ("cost = 5.0", "costs = 5.0", "did you mean `cost`?", "costs"),
        (r#"["codex", "exec", "{prompt}"]"#, r#""codex exec""#, "is no command", "codex exec"),
        (r#"prompt = "Add the model""#, "", "task `model` has no prompt", "model"),
    ] {
        let broken = PLAN.replace(old, new);
        for error in [read(&broken), read(&as_json(&broken))].map(Result::unwrap_err) {
            let (_, shown) = error.split_once("--> plan:").unwrap_or_else(|| panic!("no place in {error}"));
            assert!(error.contains(message) && shown.contains(place), "{error}");
        }
    }
}

#[test]
fn a_task_may_need_a_merged_task_that_is_gone_from_the_file() {
    assert!(read(&PLAN.replace(r#"["schema"]"#, r#"["merged"]"#)).is_ok());
}

#[test]
fn broken_json_is_refused() {
    for (text, message) in [
        ("{\"goal\": \"a\",\n}", "invalid JSON"),
        (r#"{"goal": "a", "goal": "b"}"#, "given twice"),
        (r#"{"goal": "a", "verify": [null]}"#, "cannot hold null"),
        (&format!("{{\"goal\": {}", "[".repeat(100_000)), "recursion limit"),
    ] {
        assert!(read(text).unwrap_err().contains(message), "{message}");
    }
}

#[test]
fn a_runner_is_read_and_its_hosts_set_the_default_of_parallel() {
    let with =
        |runner: &str| read(&format!("{}\n[runner]\n{runner}", PLAN.replace("parallel", "# parallel")));
    let plan = with("kind = 'ssh'\nhosts = ['a', ' me@b.example ', 'ssh://[::1]:22']").unwrap();
    let hosts = ["a", "me@b.example", "ssh://[::1]:22"].map(str::to_owned).into();
    assert_eq!((plan.parallel, plan.machines.unwrap().kind), (3, super::RunnerKind::Ssh { hosts }));
    assert_eq!(with("kind = 'local'\nhosts = ['a']").unwrap().machines, None);
    for (runner, message) in [
        ("hosts = ['a']", "has no kind"),
        ("kind = 'shh'", "ssh"),
        ("kind = 'ssh'\nhosts = []", "needs hosts"),
        ("kind = 'ssh'\nhost = ['a']", "did you mean `hosts`?"),
        ("kind = 'ssh'\nhosts = ['-oProxyCommand=x']", "is no name of a host"),
        ("kind = 'ssh'\nhosts = ['a$(x)']", "is no name of a host"),
        ("kind = 'ssh'\nhosts = ['a', 'a']", "is listed twice"),
        ("kind = 'slurm'\nhosts = ['a']", "is only for kind"),
        ("kind = 'slurm'\noptions = ['--partition', 'cpu']", "is no option of sbatch"),
        ("kind = 'slurm'\noptions = ['-a1-4']", "each run is one job"),
    ] {
        let error = with(runner).unwrap_err();
        assert!(error.contains(message) && error.contains("--> plan:"), "{error}");
    }
}
