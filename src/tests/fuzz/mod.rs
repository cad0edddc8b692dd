//! Feeds each parser seeded mutations of our fixtures. None may panic or hang, whatever it reads in them.
//!
//! `FUZZ_ROUNDS=N cargo test --lib fuzz` runs longer, and `FUZZ_SEED=N` is the first round's seed.

mod profile_hooks;
mod samples;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use self::samples::{COMMANDS, any_output, fixtures, mutated_log, mutated_text, pick};
use crate::agents::{Adapter, Catalog, Context, Environment, Origin, Payload, Session};
use crate::config::{Dirs, Prices};
use crate::engine::tests::{Run, failing, store};
use crate::evidence::{self, Script};
use crate::facts::{Action, Budget, Call, CallId, Counter, Decision, Observation, Reply, ThreadId};
use crate::journal::RunDir;
use crate::os::Tree;
use crate::report;
use crate::state::{StoredRun, handoff};

const HANG: Duration = Duration::from_mins(2);

/// Runs `case` for each seed, on a thread of its own so that a hang can be named.
fn fuzz(quick_rounds: u64, case: impl Fn(&mut Rng) + Send + 'static) {
    let setting = |name| env::var(name).ok().map(|value| value.parse::<u64>().expect("a whole number"));
    let first = setting("FUZZ_SEED").unwrap_or(0);
    let seeds = first..first + setting("FUZZ_ROUNDS").unwrap_or(quick_rounds);
    let (passed, passes) = mpsc::channel();
    let mut rounds = seeds.clone();
    thread::spawn(move || {
        rounds.try_for_each(|seed| {
            case(&mut Rng::with_seed(seed));
            passed.send(())
        })
    });
    for seed in seeds {
        assert!(
            passes.recv_timeout(HANG).is_ok(),
            "it panicked or hung; repeat with FUZZ_SEED={seed} FUZZ_ROUNDS=1"
        );
    }
}

fn adapter(agent: &str, folder: &Path, log: &Path) -> Box<dyn Adapter> {
    let dirs = Dirs { state: folder.into(), config: folder.into() };
    Catalog(&dirs).named(agent).unwrap().unwrap().adapter(Origin {
        folder: folder.into(),
        environment: Environment::of(vec![("HOME".into(), folder.into())]),
        session: Some(Session { id: "main".into(), log: log.into(), ..Session::default() }),
        ..Origin::default()
    })
}

fn go_on(run: &mut Run) {
    if run.state().open_pause().is_some() {
        run.decide(Decision::Continue, "");
    }
}

/// Returns the number of observations.
fn follow(adapter: &mut dyn Adapter, run: &mut Run) -> usize {
    let observations = adapter.poll(&Context { test_runners: &[], processes: &Tree::default() });
    let count = observations.len();
    for seen in observations {
        run.observe(seen);
        go_on(run);
    }
    count
}

fn assert_journal_loads(run: &Run) {
    let (_state, dir) = store(run);
    assert_eq!(&StoredRun::open(dir).unwrap().state, run.state());
}

fn scratch_log() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log.jsonl");
    (folder, log)
}

#[test]
fn keys_from_a_terminal() {
    fuzz(400, |rng| {
        let typed = mutated_text(
            rng,
            "a漢\x1b[27;2;13~\x1b[<0;5;4M\x1b[200~x\x1b[201~\x1bOP\x1b[97:65;2:1u\x1b[M !!\x1b[1;1R",
        );
        assert!(crate::terminal::Decoder::all_of(&typed).iter().all(|input| !input.bytes.is_empty()));
    });
}

#[test]
fn lines_of_an_editor() {
    use crate::host::relay::tests::{CALL, PROMPT, assert_passes_unchanged};
    fuzz(300, |rng| {
        let line = *pick(rng, &[PROMPT, CALL, r#"{"id":3,"result":{"outcome":{"outcome":"cancelled"}}}"#]);
        assert_passes_unchanged(mutated_text(rng, line).as_bytes());
    });
}

#[test]
fn an_agents_settings_and_ours_for_ntfy() {
    use crate::agents::installed::HookSettings;
    fuzz(100, |rng| {
        let folder = tempfile::tempdir().unwrap();
        let dirs = Dirs { state: folder.path().into(), config: folder.path().into() };
        fs::write(
            folder.path().join("ntfy.toml"),
            mutated_text(rng, "server = 'http://a:1/'\ntopic = 'b'\ntoken = 'c'"),
        )
        .unwrap();
        if let Ok(Some(ntfy)) = crate::config::Ntfy::load(&dirs) {
            assert!(!ntfy.topic.contains('/') && ntfy.server.starts_with("http"));
        }
        let file = folder.path().join("settings.json");
        let text =
            mutated_text(rng, r#"{"a": [1, "中"], "hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}}"#);
        fs::write(&file, &text).unwrap();
        let changes =
            HookSettings::of("claude").unwrap().changes_in(file, Some("g gate supervise/attached"), None);
        for change in changes.unwrap_or_default() {
            let after = change.after.unwrap();
            assert!(serde_json::from_str::<Value>(after.trim_start_matches('\u{feff}')).is_ok(), "{after}");
        }
    });
}

#[test]
fn prompts_of_a_chat() {
    fuzz(200, |rng| {
        let prompt = mutated_text(rng, "yes, but it still fails. 还是不行，现在改用 option 2?");
        let question = mutated_text(rng, "Which one, 哪个？\n1. a\n- b");
        // A complaint does not depend on what the agent asked.
        let [asked, unasked] =
            [Some(question.as_str()), None].map(|it| crate::evidence::intent_of(&prompt, it));
        assert_eq!(asked == crate::facts::Intent::Complaint, unasked == crate::facts::Intent::Complaint);
    });
}

#[test]
fn commit_messages_and_a_workers_replies() {
    use crate::plan::commit_message::{Landing, split};
    use crate::plan::remote::protocol::{self, Reply};
    fuzz(200, |rng| {
        let last_message = mutated_text(rng, "Done.\n**Commit message:**\n```\n添加 a model.\n\nWhy.\n```");
        let (title, proposal) = (None, split(&last_message).1);
        let message =
            Landing { plan: "p", goal: &last_message, task: "t", title, proposal, files: &[] }.message();
        let subject = message.lines().next().unwrap();
        assert!(
            (1..=72).contains(&subject.chars().count()) && !message.contains(['\0', '\x1b']),
            "{message:?}"
        );
        let line = mutated_text(rng, r#"{"grew":{"file":"journal","offset":7,"bytes":"e30K"}}"#);
        protocol::read::<Reply>(&mut line.as_bytes());
    });
}

#[test]
fn plans() {
    let runner = "[runner]\nkind = 'slurm'\noptions = ['-pcpu', '--time=5']\nprogram = '~/bin/supervise'\n";
    let plan = format!("{}\n{runner}", include_str!("../../../examples/plans/bugfix.toml"));
    fuzz(100, move |rng| {
        let mut reader = crate::config::plan::PlanReader {
            budget: &mut |_| Ok(Budget::default()),
            check_agent: &|_, _, _| Ok(()),
            check_branch: &|_| Ok(()),
            finished: &Default::default(),
        };
        if let Err(error) = reader.text("plan", &mutated_text(rng, &plan)) {
            assert!(error.to_string().contains("hint: "), "{error}");
        }
    });
}

#[test]
fn shell_commands() {
    fuzz(400, |rng| {
        let command = [*pick(rng, COMMANDS), *pick(rng, COMMANDS)][..rng.usize(1..=2)].join("\n");
        let script = Script::parse(&mutated_text(rng, &command), &[]);
        assert!(script.writes.iter().all(|path| !path.is_empty()));
        assert!(script.check.is_none_or(|check| !check.label.contains(char::is_control)));
    });
}

#[test]
fn scripts_recipes_and_env_files() {
    let calls = ["./deploy.sh", "python3 gen.py", "make -j2 all", "just all", "npm run all"];
    fuzz(200, move |rng| {
        let command = *pick(rng, COMMANDS);
        let texts = [
            format!("#!/bin/sh -e\n{command}\n./deploy.sh"),
            format!("all: a b # c\n\t@{command}\na b:\n\t-$(MAKE) all\n"),
            json!({ "scripts": { "all": command } }).to_string(),
            "export API_KEY='Fuzz-only-7' # note\nURL=db://a:Fuzz-only-8@b\n".to_owned(),
        ];
        let text = pick(rng, &texts);
        let text = mutated_text(rng, text);
        let mut outline = Script::parse(pick::<&str>(rng, &calls), &[]).outline;
        outline.add_scripts(&|_| Some(text.clone()));
        for target in outline.placed_in("/project").targets {
            assert!(!target.path.is_empty());
            target.matcher().covers(Path::new("/project/a.py"));
        }
        assert!(crate::text::secrets_in_env_file(&text).iter().all(|secret| text.contains(secret)));
    });
}

#[test]
fn the_output_of_test_runners() {
    let checks = ["pytest", "npm test | head", "tsc", "./run"]
        .map(|command| Script::parse(command, &[]).check.unwrap());
    let calls = ["./ci | tail -3", "mise run test", "docker compose run app pytest | grep ok"]
        .map(|command| Call::shell(CallId::default(), ThreadId::MAIN, command, Path::new("/project"), &[]));
    fuzz(300, move |rng| {
        let output = [any_output(rng), any_output(rng)][..rng.usize(1..=2)].concat();
        let output = mutated_text(rng, &output);
        let exit_code = *pick(rng, &[None, Some(0), Some(1)]);
        if let Some(evidence::Verdict::Failed(failure)) =
            evidence::judge(pick(rng, &checks), &output, exit_code)
        {
            assert!(!failure.headline.contains(char::is_control));
            checks[0].settles(&checks[1], &failure);
        }
        let prefix = *pick(rng, &["", "[test] ", "web:test: ", "app-1  | "]);
        let prefixed = output.replace('\n', &format!("\n{prefix}"));
        if let Some(reading) = evidence::read_result(pick(rng, &calls), &prefixed, exit_code) {
            assert!(reading.check.is_same(&reading.check));
        }
        evidence::digest(Action::Run, &output);
        assert!(crate::evidence::written_according_to(&output).iter().all(|word| !word.is_empty()));
        evidence::is_invalid(Action::Run, &output, exit_code);
        evidence::issues_in(&crate::text::mask_secrets(&output));
    });
}

#[test]
fn past_logs() {
    let mut logs = fixtures(&["*/*/*transcript.jsonl", "*/*/*stream.jsonl", "*/*/*rollout*.jsonl"]);
    logs.extend(vec![fixtures(&["made-up/a*", "made-up/gemini*", "made-up/older*"]); 3].concat());
    let budgets = ["default", "strict"].map(|name| Budget::preset(name).unwrap());
    fuzz(60, move |rng| {
        let (_folder, path) = scratch_log();
        let log = pick(rng, &logs);
        fs::write(&path, mutated_log(rng, log)).unwrap();
        if let Ok(replayed) = crate::replay::replay(&path, pick(rng, &budgets), &Prices::default(), &mut drop)
        {
            assert!(!crate::replay::report::timeline(&path, &replayed).contains('\x1b'));
            let calls = &crate::replay::report::summary(&path, &replayed)["total"]["tool_calls"];
            assert_eq!(calls.as_u64().unwrap_or(0), replayed.state.total(Counter::ToolCalls));
            crate::replay::calibrate(&[crate::replay::Demand::of_replay(&replayed)], 95.0);
        }
    });
}

#[test]
fn live_logs_and_profiles() {
    let agents = [
        ("claude", "claude/*/*transcript.jsonl"),
        ("codex", "codex/*/*rollout*.jsonl"),
        ("gemini", "gemini/*/*transcript.jsonl"),
        ("aider", "made-up/aider.md"),
        ("mini-swe-agent", "made-up/mini-swe-agent.json"),
        ("script", "made-up/script.jsonl"),
    ]
    .map(|(agent, logs)| (agent, fixtures(&[logs])));
    fuzz(40, move |rng| {
        let (folder, path) = scratch_log();
        let (agent, logs) = pick(rng, &agents);
        let log = pick(rng, logs);
        let log = mutated_log(rng, log);
        let mut file = fs::File::create(&path).unwrap();
        let mut adapter = adapter(agent, folder.path(), &path);
        let mut run = Run::unhooked(&[]);
        for piece in <[_; 2]>::from(log.split_at(rng.usize(..=log.len()))) {
            file.write_all(piece).unwrap();
            follow(&mut *adapter, &mut run);
        }
        assert!(follow(&mut *adapter, &mut run) <= 1);
        assert_journal_loads(&run);
    });
}

/// Each line of `rows` is a row of the table that it names. `valid` gives the columns.
fn write_database(path: &Path, valid: &str, rows: &[u8]) {
    let database = rusqlite::Connection::open(path).unwrap();
    database.execute_batch("BEGIN").unwrap();
    let mut inserts = BTreeMap::new();
    for row in valid.lines().map(|row| serde_json::from_str::<Map<String, Value>>(row).unwrap()) {
        let table = row["table"].as_str().unwrap().to_owned();
        inserts.entry(table).or_insert_with_key(|table| {
            let list = |item: fn(&String) -> String| row.keys().map(item).collect::<Vec<_>>().join(", ");
            database
                .execute(&format!("CREATE TABLE {table} ({})", list(|key| format!("[{key}]"))), [])
                .unwrap();
            format!("INSERT INTO {table} VALUES ({})", list(|key| format!("?1 ->> '{key}'")))
        });
    }
    for row in rows.split(|byte| *byte == b'\n').filter_map(|row| serde_json::from_slice::<Value>(row).ok()) {
        if let Some(insert) = row["table"].as_str().and_then(|table| inserts.get(table)) {
            database.execute(insert, [row.to_string()]).unwrap();
        }
    }
    database.execute_batch("COMMIT").unwrap();
}

#[test]
fn live_databases_and_folders_of_events() {
    let play = |agent: &str, valid: &str, rows: &[u8]| {
        let home = tempfile::tempdir().unwrap();
        let mut log = home.path().join(".hermes/state.db");
        if agent == "openhands" {
            let events = home.path().join(".openhands/conversations/main/events");
            fs::create_dir_all(&events).unwrap();
            for (index, event) in rows.split(|byte| *byte == b'\n').enumerate() {
                fs::write(events.join(format!("{index:05}.json")), event).unwrap();
            }
            log = PathBuf::new();
        } else {
            fs::create_dir(log.parent().unwrap()).unwrap();
            write_database(&log, valid, rows);
        }
        let mut run = Run::unhooked(&[]);
        follow(&mut *adapter(agent, home.path(), &log), &mut run);
        assert_journal_loads(&run);
        run.state().total(Counter::ToolCalls)
    };
    let agents = ["hermes", "opencode", "openhands"]
        .map(|agent| (agent, fixtures(&[&format!("made-up/{agent}.jsonl")]).concat()));
    for (agent, valid) in &agents {
        assert_eq!(play(agent, valid, valid.as_bytes()), 2, "{agent}");
    }
    fuzz(30, move |rng| {
        let (agent, valid) = pick(rng, &agents);
        play(agent, valid, &mutated_log(rng, valid));
    });
}

#[test]
fn agents_command_lines() {
    const LINES: &[&str] = &[
        "exec --worktree -C app -i a.png b.png -mo3 resume --last ID -- prompt",
        "-c hooks.Stop=[] --image=a.png exec review --base main --title=Fix",
        "-p prompt --resume ID -w tree",
    ];
    fuzz(200, |rng| {
        let name = *pick(rng, &["claude", "codex", "gemini", "opencode"]);
        let agent = Catalog::restore(name, None).unwrap().unwrap();
        let line = *pick(rng, LINES);
        let words: Vec<OsString> =
            [name].into_iter().chain(mutated_text(rng, line).split(' ')).map(Into::into).collect();
        let command = agent.command_line(&words);
        let _ = agent.inspect(&command);
        let command = agent.reuse_worktree(command.without_prompt("prompt"), Path::new("/tree"));
        let resumed = agent.resume_command(command, rng.bool().then_some("ID"), Some("go on"));
        assert_eq!(resumed.launcher, [name]);
    });
}

#[test]
fn hook_payloads() {
    let mut hooks = fixtures(&["*/*/*hooks.jsonl"]);
    // Gemini CLI's and opencode's differ from these mostly in their names.
    hooks.push(hooks[0].replace("PreToolUse", "BeforeTool").replace("PostToolUse\"", "AfterTool\""));
    let parts = fixtures(&["opencode/*/*stream.jsonl"]).concat();
    hooks.push(
        parts.lines().map(|row| row.replacen('{', r#"{"hook_event_name":"Part","#, 1) + "\n").collect(),
    );
    // A payload names a log to follow, which must not be one of this machine's.
    for payloads in &mut hooks {
        *payloads = payloads.replace("transcript_path", "elsewhere");
    }
    fuzz(40, move |rng| {
        let (folder, path) = scratch_log();
        let payloads = pick(rng, &hooks);
        let mut adapter =
            adapter(pick::<&str>(rng, &["claude", "codex", "gemini", "opencode"]), folder.path(), &path);
        let mut run = Run::new(&[]);
        let context = Context { test_runners: &[], processes: &Tree::default() };
        for payload in mutated_log(rng, payloads).split(|byte| *byte == b'\n').filter_map(Payload::parse) {
            let hook = adapter.read_hook(&payload, &context);
            for observation in hook.observations {
                run.observe(observation);
            }
            let waiting = hook.waits.map(|(thread, point)| run.hook_in(&thread.0, point));
            go_on(&mut run);
            let answer =
                adapter.answer(&payload, &waiting.and_then(|id| run.reply(id)).unwrap_or(Reply::Pass));
            assert!(answer.is_empty() || serde_json::from_str::<Value>(&answer).is_ok());
        }
        assert_journal_loads(&run);
    });
}

#[test]
fn journals() {
    let mut run = Run::new(&["limits.retries=2", "limits.files=2"]);
    for round in 0..5 {
        run.say("It must be the types. All tests pass.");
        run.spend("", &round.to_string(), 900, 50);
        run.edit(&format!("file-{}.py", round % 3), 1, &round.to_string());
        go_on(&mut run);
        run.test(&failing(&["a"], "assert 1 == 2"));
        run.wait(6);
        go_on(&mut run);
    }
    run.test(crate::engine::tests::PASSING);
    run.observe(Observation::Unreadable);
    run.end_turn("Done");
    run.feed(crate::engine::Input::AgentExited(Default::default()));
    let lines: Vec<String> = run.journal.iter().map(|entry| format!("{}\n", json!(entry))).collect();
    fuzz(60, move |rng| {
        let state = tempfile::tempdir().unwrap();
        let dir = RunDir::create(state.path()).unwrap();
        // A damaged first line is refused, so the rest would not be tested.
        let (valid, rest) = lines.split_at(usize::from(rng.u8(..8) > 0));
        fs::write(dir.journal(), [valid.concat().into(), mutated_log(rng, &rest.concat())].concat()).unwrap();
        if let Ok(stored) = StoredRun::open(dir) {
            assert_eq!(report::summary(&stored.state, stored.status)["schema"], 1);
            drop((
                report::run_details(&stored),
                report::markdown(&stored),
                handoff(&stored.state),
                stored.row(),
            ));
            drop((report::page(&stored), report::trace(&stored, &report::Origin::from_env().unwrap())));
        }
    });
}
