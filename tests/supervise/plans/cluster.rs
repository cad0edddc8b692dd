//! Plans with real agents on a head and two workers, over the real sshd and Slurm. `tests/cluster/run` starts these.

use std::ops::Deref;
use std::path::PathBuf;
use std::{env, fs};

use rustix::process::Signal;
use serde_json::json;

use super::*;

macro_rules! on_engines {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            #[test]
            #[ignore = "needs the cluster: run tests/cluster/run"]
            fn ssh() {
                super::$test("kind = 'ssh'\nhosts = ['n1', 'n2']");
            }

            #[test]
            #[ignore = "needs the cluster: run tests/cluster/run"]
            fn slurm() {
                super::$test(super::SLURM);
            }
        })*
    };
}

on_engines!(
    nine_tasks_land_and_a_pause_is_answered_from_the_head,
    work_behind_a_cut_link_comes_back_once,
    a_worker_that_is_cut_off_spends_only_its_slice,
    a_killed_worker_stops_only_its_own_task_which_goes_on_after_the_boot,
    a_killed_scheduler_takes_up_both_runs,
    a_worker_without_the_agent_is_named_first,
);

const SLURM: &str = "kind = 'slurm'\noptions = ['--partition=tests', '--time=10']";
const WORKERS: [&str; 2] = ["n1", "n2"];
const AGENTS: [&str; 2] = ["claude", "codex"];
/// What the scripted model reports for each response.
const RESPONSE_TOKENS: u64 = 1050;
/// The agents' one command. A task whose id starts with `slow` waits for `~/go` on its worker.
const WORK: &str = r#"echo $SUPERVISE_TASK >>~/starts; env >>~/environment; hostname >$SUPERVISE_TASK.txt
case $SUPERVISE_TASK in slow*) until [ -e ~/go ]; do sleep 0.1; done ;; esac; touch ~/finished"#;

struct Cluster(Project);

impl Deref for Cluster {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Cluster {
    /// Each agent on each worker has a model of its own, which repeats `steps`. The head has no login for any agent.
    fn new(runner: &str, plan: &str, steps: &Value) -> Self {
        let cluster = Self(project(""));
        let head = "goal = 'The goal'\nbranch = 'result'\nparallel = 2\nagent = ['claude', '-p', '{prompt}']";
        cluster.write("../home/plan.toml", format!("{head}\n{plan}\n[runner]\n{runner}\n"));
        let model = format!("{}/agents/model", env::var("SUPERVISE_TEST_STAGE").unwrap());
        for worker in WORKERS {
            let mut boot = String::from("rm -f ~/*.port\n");
            for (agent, port) in AGENTS.into_iter().zip(9000..) {
                boot += &format!(
                    "python3 {model}/scripted_model.py ~/steps.json --port {port} --port-file ~/{agent}.port --log ~/requests.jsonl &\n"
                );
                let launch = format!("MODEL_URL=http://127.0.0.1:{port} {model}/launch/{agent} >>.profile");
                cluster.shell(&format!("ssh {worker} '{launch}'"));
            }
            let scenario = json!({ "steps": steps, "repeat_from": 0 }).to_string();
            for (name, content) in [("boot", boot.as_str()), ("work", WORK), ("steps.json", &scenario)] {
                fs::write(home_of(worker).join(name), content).unwrap();
            }
            cluster.shell(&format!("ssh {worker} 'bash -l boot >/dev/null 2>&1'"));
            wait_for_models(worker);
        }
        cluster.shell("machine slurm");
        cluster
    }

    /// The worker of a task's first run, once the task's command is running there.
    fn worker_of(&self, task: usize) -> String {
        wait_for("the task's command", || {
            let task = self.summary()["tasks"][task].clone();
            let worker = task["runs"][0]["worker"].as_str().ok_or(format!("{task:#}"))?;
            let has_begun = read_on(worker, "starts").lines().any(|line| task["id"] == line);
            has_begun.then(|| worker.to_owned()).ok_or(format!("{task:#}"))
        })
    }

    fn wait_until_shown(&self, text: &str) {
        wait_for(text, || {
            let shown = self.shell("supervise plan show");
            if shown.contains(text) { Ok(()) } else { Err(shown) }
        });
    }

    /// Each task has had one run, and has landed as one commit.
    #[track_caller]
    fn assert_each_task_ran_and_landed_once(&self) {
        let summary = self.summary();
        let tasks = summary["tasks"].as_array().unwrap();
        assert!(tasks.iter().all(|task| task["runs"].as_array().unwrap().len() == 1), "{summary:#}");
        assert_eq!(self.shell("git rev-list --count main..result").trim(), tasks.len().to_string());
        for task in tasks {
            let file = format!("git show result:{}.txt", task["id"].as_str().unwrap());
            assert_eq!(task["runs"][0]["worker"], self.shell(&file).trim());
        }
        wait_for("Slurm's jobs to end", || {
            Some(self.shell("squeue --noheader")).filter(|jobs| !jobs.is_empty()).map_or(Ok(()), Err)
        });
    }
}

fn home_of(worker: &str) -> PathBuf {
    PathBuf::from(env::var_os("CLUSTER").expect("this runs only under tests/cluster/run")).join(worker)
}

fn read_on(worker: &str, file: &str) -> String {
    fs::read_to_string(home_of(worker).join(file)).unwrap_or_default()
}

fn wait_for_file_on(worker: &str, file: &str) {
    wait_for(file, || home_of(worker).join(file).exists().then_some(()).ok_or(String::new()));
}

fn wait_for_models(worker: &str) {
    for agent in AGENTS {
        wait_for_file_on(worker, &format!("{agent}.port"));
    }
}

fn let_slow_tasks_finish() {
    for worker in WORKERS {
        fs::write(home_of(worker).join("go"), "").unwrap();
    }
}

fn starts() -> usize {
    WORKERS.iter().map(|worker| read_on(worker, "starts").lines().count()).sum()
}

/// By the models' own logs.
fn tokens_served() -> u64 {
    let logs = WORKERS.map(|worker| read_on(worker, "requests.jsonl")).concat();
    let requests = logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    requests.filter(|request| !request["step"].is_null()).count() as u64 * RESPONSE_TOKENS
}

fn one_command() -> Value {
    json!([{ "do": [{ "run": "sh ~/work" }] }, { "say": "Done.\n\nCommit message: Do part {n}" }])
}

fn tasks(ids: &[&str]) -> String {
    ids.iter().map(|id| task(id, "Do it", "")).collect()
}

fn nine_tasks_land_and_a_pause_is_answered_from_the_head(runner: &str) {
    let example: toml::Table = include_str!("../../../examples/plans/login.toml").parse().unwrap();
    let as_scripted = |(number, written): (usize, &toml::Value)| {
        let id = written["id"].as_str().unwrap();
        let needs = written.get("needs").map_or("[]".to_owned(), ToString::to_string);
        let agent = if number % 2 == 0 { "" } else { "agent = ['codex', 'exec', '{prompt}']" };
        let budget = if id == "tokens" { "budget = './no-calls.toml'" } else { "" };
        task(
            id,
            written["prompt"].as_str().unwrap(),
            &format!("needs = {needs}\nverify = ['test -s {id}.txt']\n{agent}\n{budget}"),
        )
    };
    let plan: String = example["task"].as_array().unwrap().iter().enumerate().map(as_scripted).collect();
    let cluster = Cluster::new(
        runner,
        &format!("verify = ['test $(hostname) = head']\n{plan}\n[ceiling]\ntokens = '3M'"),
        &one_command(),
    );
    cluster.write(
        "../home/no-calls.toml",
        "limits.tool_calls = 0\ncheckpoint.ask_agent = false\nunattended.action = 'wait'",
    );
    let job = cluster.start(&format!("HEAD_API_KEY=secret {RUN}"));

    let paused = wait_up_to(DEADLINE * 3, "the pause", || {
        let summary = cluster.summary();
        if summary["waiting_for"] == "decision" { Ok(summary) } else { Err(format!("{summary:#}")) }
    });
    assert_eq!(starts(), 4);
    cluster.shell(&format!("supervise continue {} --more 5", paused["tasks"][4]["runs"][0]["run"]));
    cluster.wait_until("/tasks/6/state", "merged");
    assert_exit(&job.wait(), 0);

    cluster.assert_each_task_ran_and_landed_once();
    assert_eq!((starts(), cluster.summary()["outcome"].as_str()), (9, Some("verified")));
    assert_eq!(cluster.shell("git log --format=%s main..result | grep -c '^Do part'"), "9\n");
    let usage: Value = serde_json::from_str(&cluster.shell("supervise usage --json")).unwrap();
    assert_eq!([&cluster.summary()["total"]["tokens"], &usage["total"]["tokens"]], [tokens_served(); 2]);
    for environment in WORKERS.map(|worker| read_on(worker, "environment")) {
        assert!(
            environment.contains("SUPERVISE_TASK") && !environment.contains("HEAD_API_KEY"),
            "{environment}"
        );
        assert_eq!(environment.contains("SLURM_JOB_PARTITION=tests"), runner == SLURM);
    }
}

fn work_behind_a_cut_link_comes_back_once(runner: &str) {
    let cluster = Cluster::new(runner, &tasks(&["slow"]), &one_command());
    let job = cluster.start(RUN);
    let worker = cluster.worker_of(0);
    cluster.shell(&format!("machine cut {worker}"));
    let_slow_tasks_finish();
    wait_for_file_on(&worker, "finished");
    cluster.wait_until_shown("There is no contact with");
    cluster.shell(&format!("machine mend {worker}"));
    assert_exit(&job.wait(), 0);
    cluster.assert_each_task_ran_and_landed_once();
    assert_eq!((starts(), &cluster.summary()["total"]["tokens"]), (1, &json!(tokens_served())));
}

fn a_worker_that_is_cut_off_spends_only_its_slice(runner: &str) {
    let ceiling = 30 * RESPONSE_TOKENS;
    // The first response shows how large a response is. Until then, a run needs room for the largest possible.
    let plan = format!(
        "{}{}[ceiling]\ntokens = {ceiling}",
        task("first", "Do it", ""),
        task("slow", "Do it", "needs = ['first']")
    );
    let endless = (0..40).map(|number| json!({ "do": [{ "run": format!("echo {number} >>log") }] }));
    let work = json!({ "do": [{ "run": "sh ~/work" }] });
    let steps: Vec<Value> =
        [work.clone(), json!({ "say": "Done." }), work].into_iter().chain(endless).collect();
    let cluster = Cluster::new(runner, &plan, &json!(steps));
    let job = cluster.start(RUN);
    let worker = cluster.worker_of(1);
    cluster.shell(&format!("machine cut {worker}"));
    let_slow_tasks_finish();
    let journals = format!(
        "tail -qn 1 {}/.local/state/supervise/worker/*/runs/*/journal.jsonl",
        home_of(&worker).display()
    );
    wait_for("the end of the slice", || {
        let last = cluster.shell(&journals);
        if last.contains("loan_returned") { Ok(()) } else { Err(last) }
    });
    cluster.wait_until_shown("There is no contact with");
    assert!((5 * RESPONSE_TOKENS..ceiling / 2).contains(&tokens_served()), "{}", tokens_served());

    cluster.shell(&format!("machine mend {worker}"));
    assert_says(&stderr(&job.wait()), "reached its ceiling on tokens");
    assert_eq!((tokens_served(), &cluster.summary()["total"]["tokens"]), (ceiling, &json!(ceiling)));
}

fn a_killed_worker_stops_only_its_own_task_which_goes_on_after_the_boot(runner: &str) {
    let cluster = Cluster::new(
        &format!("{runner}\ntimeout = '5s'"),
        &tasks(&["slow", "slow-too", "later"]),
        &one_command(),
    );
    let job = cluster.start(RUN);
    let (worker, _) = (cluster.worker_of(0), cluster.worker_of(1));
    cluster.shell(&format!("machine kill {worker}"));
    let_slow_tasks_finish();
    assert_exit(&job.wait(), 124);
    assert_eq!(
        (states(&cluster.summary()), starts()),
        ("slow:asking slow-too:merged later:merged".into(), 3)
    );

    // The model starts again too. With no command to run, the file can only be the one from before the kill.
    fs::write(home_of(&worker).join("steps.json"), r#"{"steps": []}"#).unwrap();
    cluster.shell(&format!("rm {}/*.port; machine boot {worker}", home_of(&worker).display()));
    wait_for_models(&worker);
    cluster.shell("supervise plan resume");
    cluster.assert_each_task_ran_and_landed_once();
    assert_eq!(starts(), 3);
}

fn a_killed_scheduler_takes_up_both_runs(runner: &str) {
    let cluster = Cluster::new(runner, &tasks(&["slow", "slow-too"]), &one_command());
    let job = cluster.start(RUN);
    assert_ne!(cluster.worker_of(0), cluster.worker_of(1));
    signal(job.pid(), Signal::KILL);
    let_slow_tasks_finish();
    WORKERS.iter().for_each(|worker| wait_for_file_on(worker, "finished"));
    cluster.shell("supervise plan resume");
    cluster.assert_each_task_ran_and_landed_once();
    assert_eq!(starts(), 2);
}

fn a_worker_without_the_agent_is_named_first(runner: &str) {
    let cluster = Cluster::new(runner, &task("a", "Do it", "agent = ['no-such-agent']"), &one_command());
    let output = cluster.run(RUN);
    assert_exit(&output, 125);
    assert_says(&stderr(&output), "n1 cannot be used: `no-such-agent` was not found");
    cluster.shell("echo \"program = '~/missing'\" >>~/plan.toml");
    assert_says(&stderr(&cluster.run(RUN)), "/missing: No such file");
}

#[test]
#[ignore = "needs the cluster: run tests/cluster/run"]
fn a_run_whose_job_slurm_cancels_goes_on_in_a_new_job_on_its_node() {
    let cluster = Cluster::new(SLURM, &tasks(&["slow"]), &one_command());
    let job = cluster.start(RUN);
    cluster.worker_of(0);
    cluster.shell("scancel --me");
    assert_exit(&job.wait(), 0);
    cluster.assert_each_task_ran_and_landed_once();
    assert_eq!((starts(), &cluster.summary()["tasks"][0]["failed_attempts"]), (1, &json!(0)));
}
