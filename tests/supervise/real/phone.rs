//! Notifications through a real ntfy server. The test plays the phone, by making each button's request.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::rig::{Agent, Rig, example, kit};
use crate::support::*;

on_agents!([claude]
    a_button_answers_its_own_pause_alone,
    a_private_server_gets_the_token_and_the_phone_does_not,
    a_dead_server_delays_nothing_and_is_tried_again,
    a_workers_pause_is_answered_from_the_phone_even_while_the_link_is_down,
);

const WAITING: &str = "exec supervise --set unattended.action=wait -- claude -p 'Fix add()'";

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

fn server(rig: &Rig, address: &str, flags: &str) -> Job {
    let job = rig.start(&format!("exec ntfy serve -c /dev/null --listen-http {address} --base-url http://{address} --visitor-request-limit-burst 9999 --cache-file ~/cache.db {flags}"));
    wait_for("ntfy", || TcpStream::connect(address).map_err(|error| error.to_string()));
    job
}

/// Returns the topic's address.
fn set_up(rig: &Rig, address: &str) -> String {
    rig.shell(&format!("supervise notify setup --server http://{address}/")).trim().to_owned()
}

/// Waits for the notification with this index. The test that `notify setup` sends is the first.
fn notification(rig: &Rig, topic: &str, index: usize) -> Value {
    wait_for("a notification", || {
        let lines = rig.shell(&format!("ntfy subscribe --poll {topic}"));
        lines.lines().nth(index).map(|line| serde_json::from_str(line).unwrap()).ok_or(lines.clone())
    })
}

fn post(rig: &Rig, url: &Value, body: &Value) {
    rig.shell(&format!("ntfy publish --quiet {url} {body}"));
}

fn a_button_answers_its_own_pause_alone(agent: Agent) {
    let rig = Rig::new(agent, &example("stuck"));
    let address = free_address();
    let _server = server(&rig, &address, "");
    let topic = set_up(&rig, &address);
    assert_says(&notification(&rig, &topic, 0).to_string(), "This is a test");
    assert_eq!(rig.shell("stat -c %a ~/.config/supervise/ntfy.toml").trim(), "600");
    let job = rig.start(WAITING);
    let first = notification(&rig, &topic, 1);
    rig.assert_held_when_stuck();
    let run = rig.summary()["run"].as_str().unwrap().to_owned();
    assert_eq!(
        (&first["title"], &first["message"]),
        (&json!("claude in project"), &json!(format!("supervise paused run {run}. Reason: retries.")))
    );
    let [stop, go_on, replan] = [0, 1, 2].map(|index| &first["actions"][index]);
    assert_eq!([&stop["label"], &go_on["label"], &replan["label"]], ["Stop", "Continue", "Replan"]);
    // Forged: on the main topic, for another pause, and for a choice that has no button.
    post(&rig, &json!(format!("{topic}-0")), &stop["body"]);
    post(&rig, &stop["url"], &json!(format!("stop {run} 2")));
    post(&rig, &stop["url"], &json!(format!("rollback {run} 1")));
    post(&rig, &go_on["url"], &go_on["body"]);

    let second = notification(&rig, &topic, 2);
    assert_ne!(second["actions"][0]["url"], stop["url"]);
    // Late, and repeated.
    for old in [stop, go_on] {
        post(&rig, &old["url"], &old["body"]);
        post(&rig, &second["actions"][0]["url"], &old["body"]);
    }
    post(&rig, &second["actions"][2]["url"], &second["actions"][2]["body"]);
    let third = notification(&rig, &topic, 3);
    post(&rig, &third["actions"][0]["url"], &third["actions"][0]["body"]);
    assert_exit(&job.wait(), 124);
    let pauses = rig.summary()["pauses"].take();
    assert_eq!([0, 1, 2].map(|index| pauses[index]["decision"].clone()), ["continue", "replan", "stop"]);

    assert_exit(&rig.run("supervise -- false"), 1);
    assert_says(&notification(&rig, &topic, 4).to_string(), "Outcome: failed");
}

fn a_private_server_gets_the_token_and_the_phone_does_not(agent: Agent) {
    let rig = Rig::new(agent, &example("stuck"));
    let address = free_address();
    let _server = server(&rig, &address, "--auth-file ~/users.db --auth-default-access deny-all");
    let refused = rig.run(&format!("supervise notify setup --server http://{address}"));
    assert_says(&stderr(&refused), "403 Forbidden");
    assert!(!rig.has("../home/.config/supervise/ntfy.toml"));
    let created = rig.shell(
        "export NTFY_AUTH_FILE=~/users.db NTFY_PASSWORD=test; ntfy user add --role admin me; ntfy access everyone 'mine-*' write-only
         ntfy token add me 2>&1",
    );
    let token = created.split_whitespace().find(|word| word.starts_with("tk_")).unwrap();
    rig.shell(&format!("NTFY_TOKEN={token} supervise notify setup --server http://{address} --topic mine"));
    let job = rig.start(WAITING);
    let asked = notification(&rig, &format!("--token {token} http://{address}/mine"), 1);
    assert!(!asked.to_string().contains(token));
    post(&rig, &asked["actions"][0]["url"], &asked["actions"][0]["body"]);
    assert_exit(&job.wait(), 124);
}

fn a_dead_server_delays_nothing_and_is_tried_again(agent: Agent) {
    let rig = Rig::new(agent, &example("stuck"));
    let address = free_address();
    rig.write("../home/.config/supervise/ntfy.toml", format!("server = 'http://{address}'\ntopic = 'mine'"));
    // This server takes a connection, and never answers.
    let silent = TcpListener::bind(&address).unwrap();
    assert_exit(&rig.run("supervise -- false"), 1);
    let (still_waiting, _) = silent.accept().unwrap();
    still_waiting.set_nonblocking(true).unwrap();
    let read = std::io::copy(&mut &still_waiting, &mut std::io::sink());
    assert_eq!(
        read.unwrap_err().kind(),
        std::io::ErrorKind::WouldBlock,
        "the run has ended before its notification"
    );
    drop((silent, still_waiting));

    let job = rig.start(WAITING);
    wait_for("the warning", || {
        rig.summary()["warnings"]
            .to_string()
            .contains("could not be notified")
            .then_some(())
            .ok_or(String::new())
    });
    let first_server = server(&rig, &address, "");
    let asked = notification(&rig, &format!("http://{address}/mine"), 0);
    drop(first_server);
    let _server = server(&rig, &address, "");
    post(&rig, &asked["actions"][0]["url"], &asked["actions"][0]["body"]);
    assert_exit(&job.wait(), 124);
}

#[test]
#[ignore = "needs jq: run tests/agents/run"]
fn each_recipe_in_the_manual_sends_the_text_and_shows_a_refusal() {
    let recipes = include_str!("../../../docs/notifications.md").split("```toml\n").skip(1);
    let recipes: Vec<&str> = recipes.map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(recipes.len(), 3);
    for (recipe, pointer) in recipes.into_iter().zip(["/content/text", "/text", "/text"]) {
        let project = Project::new();
        project.write("../home/.config/supervise/settings.toml", recipe);
        let test_with = |curl: &str| {
            project.write("../home/bin/curl", format!("#!/bin/sh\ncat >~/sent\n{curl}\n"));
            project.run("chmod +x ~/bin/curl; PATH=~/bin:$PATH supervise notify test")
        };
        assert_exit(&test_with(r#"echo '{"code": 0}'"#), 0);
        let sent: Value = serde_json::from_str(&project.read("../home/sent")).unwrap();
        assert_eq!(
            sent.pointer(pointer).unwrap(),
            "supervise: This is a test. Notifications reach you here."
        );
        let refused = test_with("echo 'error: 403' >&2; exit 22");
        assert_exit(&refused, 125);
        assert_says(&stderr(&refused), "error: 403");
    }
}

fn a_workers_pause_is_answered_from_the_phone_even_while_the_link_is_down(agent: Agent) {
    let rig = Rig::new(agent, &example("stuck"));
    let address = free_address();
    let _server = server(&rig, &address, "");
    let topic = set_up(&rig, &address);
    rig.add_workers(&["one"]);
    let launch =
        format!("MODEL_URL=http://127.0.0.1:{} {}/model/launch/claude", rig.pid("port"), kit().display());
    rig.shell(&format!("HOME=~/one {launch} >>~/one/.profile"));
    let plan = "goal = 'Mend it'\nrunner = { kind = 'ssh', hosts = ['one'] }\n\
                task = [{ id = 'add', prompt = 'Fix add()', agent = ['claude', '-p'] }]";
    rig.write("../home/plan.toml", plan);
    let job = rig.start("exec supervise plan run ~/plan.toml --set unattended.action=wait");
    let stop = notification(&rig, &topic, 1)["actions"][0].take();
    rig.cut_off("one");
    post(&rig, &stop["url"], &stop["body"]);
    rig.reconnect("one");
    assert_says(&stderr(&job.wait()), "A person stopped the run at pause 1");
    assert_exit(&rig.run(&format!("grep -r {} ~/one", topic.rsplit('/').next().unwrap())), 1);
}
