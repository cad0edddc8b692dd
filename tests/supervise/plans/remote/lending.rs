//! A worker spends only what it was lent.

use super::*;

/// Spends 10 tokens a turn, for as many turns as its task says, from the moment that `~/go` exists.
const SPENDER: &str = r#"#!/bin/sh
echo $$ >$HEAD/$SUPERVISE_TASK.pid
echo '{"event":"prompt","text":"Spend"}' >>"$SUPERVISE_EVENTS"
until [ -e $HEAD/go ]; do sleep 0.02; done
for turn in $(seq "$1"); do
  echo "{\"event\":\"tokens\",\"id\":\"$$-$turn\",\"input_tokens\":10,\"output_tokens\":0}" >>"$SUPERVISE_EVENTS"
  echo "{\"event\":\"call\",\"id\":\"$$-$turn\",\"command\":\"cat $turn\"}" >>"$SUPERVISE_EVENTS"
  echo >>$HEAD/$SUPERVISE_TASK.turns
  sleep 0.05
done
touch $SUPERVISE_TASK
"#;

fn spending(head: &str, turns: &[(&str, u32)]) -> Project {
    let tasks: Vec<_> = turns
        .iter()
        .map(|(id, turns)| task(id, &turns.to_string(), "agent = ['spender', '{task}']"))
        .collect();
    let project = on_workers(&["one", "two"], head, "", &tasks);
    let profile =
        include_str!("../../../../profiles/script.toml").replace("programs = []", "programs = ['spender']");
    for home in [".", "one", "two"] {
        project.write(&format!("../home/{home}/.config/supervise/agents/spender.toml"), &profile);
    }
    for host in ["one", "two"] {
        project.write_program(&format!("{host}/bin/spender"), SPENDER);
    }
    project
}

fn tokens_of(project: &Project, task: &str) -> usize {
    project.read(&format!("../home/{task}.turns")).len() * 10
}

#[test]
fn a_worker_that_is_cut_off_is_frozen_at_the_end_of_its_slice() {
    for cap in ["ceiling", "daily"] {
        let project = spending("", &[("a", 60)]);
        let job = project.start(&format!("{RUN} --set {cap}.tokens=800"));
        let agent = project.pid("a.pid");
        project.cut_off("one");
        project.write("../home/go", "");
        wait_for("the freeze", || (process_state(agent) == Some('T')).then_some(()).ok_or(String::new()));
        // Two tasks may run at once, so a slice is a quarter. Without hooks, the freeze comes a moment late.
        assert!((200..600).contains(&tokens_of(&project, "a")), "{}", tokens_of(&project, "a"));
        if cap == "daily" {
            let local = project.run("supervise --set daily.tokens=200 --agent script -- true");
            assert_says(&stderr(&local), "That includes 200 lent to workers that do not answer");
        }
        project.reconnect("one");
        assert_exit(&job.wait(), 0);
        assert_eq!((tokens_of(&project, "a"), &project.summary()["total"]["tokens"]), (600, &json!(600)));
        let usage: Value = serde_json::from_str(
            &project.shell("supervise prune --older-than 0 >&2; supervise usage --json"),
        )
        .unwrap();
        assert_eq!(usage["total"]["tokens"], 600);
    }
}

#[test]
fn a_call_that_waits_for_a_loan_is_refused_before_its_agent_would_run_it_unchecked() {
    const PROFILE: &str = "programs = ['hasty']
[hook]
env.HASTY = '1'
longest_hold = '2s'
answer.refuse = { stdout = '{note}', exit = 3 }
rule = [{ on = 'call', event = 'call' }, { on = 'result', event = 'result' }]";
    const AGENT: &str = r#"#!/bin/sh
hook() { echo "$2" | sh -c "$SUPERVISE_HOOK" $1; }
echo $$ >$HEAD/pid
until [ -e $HEAD/go ]; do sleep 0.02; done
for turn in 1 2 3 4 5 6; do
  until hook call "{\"command\": \"./work $turn\"}" >>$HEAD/read; do
    touch $HEAD/refused
    until [ -e $HEAD/again ]; do sleep 0.02; done
  done
  hook result '{"exit_code": 0}'
done
touch a
"#;
    let project = on_workers(&["one"], "", "", &[task("a", "work", "agent = ['hasty']")]);
    for home in [".", "one"] {
        project.write(&format!("../home/{home}/.config/supervise/agents/hasty.toml"), PROFILE);
    }
    project.write_program("one/bin/hasty", AGENT);
    let job = project.start(&format!("{RUN} --set ceiling.tool_calls=8"));
    let agent = project.pid("pid");
    project.cut_off("one");
    project.write("../home/go", "");
    wait_for("the refusal, and then the freeze", || {
        (project.has("../home/refused") && process_state(agent) == Some('T'))
            .then_some(())
            .ok_or(String::new())
    });
    assert_says(&project.read("../home/read"), "Repeat it");
    project.write("../home/again", "");
    project.reconnect("one");
    assert_exit(&job.wait(), 0);
    assert_eq!(project.summary()["total"]["tool_calls"], 6);
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn two_workers_use_up_a_cap_together_and_go_on_once_it_is_raised() {
    for (cap, reason) in [("ceiling", "reached its ceiling on tokens"), ("daily", "Daily cap on tokens")] {
        let project = spending("", &[("a", 40), ("b", 40)]);
        project.write("../home/go", "");
        let output = project.run(&format!("{RUN} --set {cap}.tokens=300"));
        assert_exit(&output, 124);
        assert_says(&stderr(&output), reason);
        let spent = project.summary()["total"]["tokens"].as_u64().unwrap();
        assert!((300..600).contains(&spent), "{spent}");
        project.shell(&format!("supervise plan resume --set {cap}.tokens=1M"));
        assert_eq!(merged_files(&project), "a b");
    }
}
