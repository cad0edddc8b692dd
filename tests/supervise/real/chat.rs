//! A day's chat with a real agent, in tmux.

use serde_json::json;

use super::rig::{Agent, Rig, run};
use super::tmux::Tmux;
use crate::support::*;

on_agents!([codex claude]
    the_second_of_three_tasks_is_reverted_from_the_review,
    shift_enter_makes_a_new_line_and_the_cursor_is_at_the_caret,
    nothing_is_printed_over_a_foreground_interface,
);

fn the_second_of_three_tasks_is_reverted_from_the_review(agent: Agent) {
    let turns = [
        ("Make add() add", Some("sed -i 's/a - b/a + b/' calc.py"), "It adds now."),
        ("thanks, looks good", None, "You are welcome."),
        ("Write a double() function", Some("echo 'def double(a): return a' >>calc.py"), "It doubles."),
        (
            "还是不行",
            Some("sed -i 's/return a$/return 2 * a/' calc.py; echo notes >double.md"),
            "Shall I rename it?",
        ),
        ("no", None, "The name stays."),
        ("Add a licence line", Some("sed -i '1i # MIT' calc.py"), "The line is there."),
        ("thanks", None, "Goodbye then."),
    ];
    let steps = turns.iter().flat_map(|(_, command, reply)| {
        command.map(|it| run(&[it])).into_iter().chain([json!({ "say": reply })])
    });
    let rig = Rig::new(
        agent,
        &json!({ "steps": steps.chain([json!({ "say": "I have read it." })]).collect::<Vec<_>>() }),
    );
    let tmux = Tmux::prompting(&rig, "", turns[0].0);
    for (index, (prompt, _, reply)) in turns.into_iter().enumerate() {
        if index > 0 {
            tmux.prompt(prompt);
        }
        tmux.see(reply);
        rig.wait_until("/waiting_for", "prompt");
    }
    let goals: Vec<_> =
        rig.summary()["tasks"].as_array().unwrap().iter().map(|task| task["goal"].clone()).collect();
    assert_eq!(goals, [turns[0].0, turns[2].0, turns[5].0]);

    tmux.press(&["C-\\", "d"]);
    tmux.see("+# MIT");
    tmux.press(&["Up", "r"]);
    tmux.see("without task 2");
    tmux.press(&["Enter"]);
    tmux.see("Restored 2 files");
    assert_eq!(rig.read("calc.py"), "# MIT\ndef add(a, b):\n    return a + b\n");
    assert!(!rig.has("double.md"));

    tmux.press(&["q"]);
    tmux.prompt("continue");
    assert!(rig.request_with("The user has changed your earlier work").contains("without task 2"));
}

fn shift_enter_makes_a_new_line_and_the_cursor_is_at_the_caret(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [{ "say": "first-answer" }, { "say": "second-answer" }] }));
    let tmux = Tmux::prompting(&rig, "", "hello");
    tmux.see("first-answer");
    rig.wait_until("/waiting_for", "prompt");
    tmux.press(&["-l", "删除缓存"]);
    wait_for("the cursor after the typed text", || {
        let (screen, cursor) = (tmux.screen(), tmux.display("#{cursor_x} #{cursor_y}"));
        let row = screen.lines().position(|line| line.contains("删除缓存"));
        // The prompt's mark and a space take two columns, and the text takes eight.
        if Some(cursor.trim().to_owned()) == row.map(|row| format!("10 {row}")) {
            Ok(())
        } else {
            Err(cursor + &screen)
        }
    });
    tmux.end_paste();
    tmux.press(&["-l", "\x1b[13;2u"]);
    tmux.prompt("but only half");
    rig.request_with(r"\nbut only half");
    assert_eq!(rig.requests().len(), 2);
}

fn nothing_is_printed_over_a_foreground_interface(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [{ "say": "All the tests pass." }] }));
    let tmux = Tmux::prompting(&rig, "--foreground", "Fix add()");
    rig.wait_until("/warnings/0/kind", "unverified_claim");
    assert!(!tmux.see("All the tests pass.").contains("warning:"), "{}", tmux.screen());
    rig.shell("supervise stop");
    tmux.see("warning:");
}
