//! What `supervise doctor` foretells, against what a run then gets.

use serde_json::json;

use super::rig::{Agent, Rig, example, run};
use crate::support::*;

on_agents!([codex claude gemini] the_doctor_foretells_the_hold);
on_agents!([codex claude] a_command_is_held_before_it_runs);

#[test]
#[ignore = "needs the real agents: run tests/agents/run"]
fn every_agent_is_found_at_its_tested_version_with_its_hold() {
    let advice = Project::new().shell("supervise doctor");
    let lines: Vec<&str> = advice.lines().collect();
    let held = lines.windows(2).filter(|pair| pair[0].ends_with(')') && pair[1].starts_with("  It is "));
    // AutoGPT is installed only for its own tests.
    assert_eq!(held.count(), 13 + usize::from(advice.contains("\nautogpt ")), "{advice}");
    assert!(!advice.contains("gives no version") && !advice.contains("We test with"), "{advice}");
}

#[test]
fn no_hold_is_promised_for_an_agent_that_tells_nothing() {
    let project = Project::new();
    project.write("../home/broken/codex", "#!/bin/sh\necho 'This needs node version 22.1'; exit 1\n");
    let advice = project.shell("chmod +x ~/broken/codex; PATH=~/broken $(command -v supervise) doctor");
    assert_says(&advice, "codex (");
    assert_says(&advice, "but we have not checked that.");
    assert_says(&advice, "`--version` gives no version.");
}

#[test]
fn the_hooks_that_an_agent_does_not_accept_and_the_limits_that_it_cannot_have_are_named() {
    let project = Project::new();
    let hook = |event, trust| json!({ "eventName": event, "command": "supervise gate", "enabled": true, "trustStatus": trust });
    let hooks = [hook("preToolUse", "modified"), hook("stop", "trusted")];
    let answer = json!({ "id": 2, "result": { "data": [{ "hooks": hooks }] } });
    let codex =
        format!("#!/bin/sh\n[ \"$1\" = --version ] && echo 0.1.0 && exit\nread a; read b; echo '{answer}'\n");
    project.write("../home/old/codex", codex);
    project.write("../home/old/gemini", "#!/bin/sh\necho 0.1.0\n");
    let advice = project.shell("chmod +x ~/old/*; PATH=~/old $(command -v supervise) doctor");
    let (codex, gemini) = advice.split_once("\ngemini ").unwrap();
    assert_says(codex, "PreModelRequest, PreToolUse, PermissionRequest, PostToolUse, SubagentStop.");
    assert_says(codex, "only under a subscription login");
    assert_says(gemini, "It reports no quota");
    assert!(!advice.contains("through its own hooks"), "{advice}");
}

fn the_doctor_foretells_the_hold(agent: Agent) {
    let (user_off, project_off, project_on) = match agent {
        Agent::Codex => (
            r"sed -i 's/^\[features\]/&\nhooks = false/' ~/.codex/config.toml",
            "mkdir .codex; echo 'features.hooks = false' >.codex/config.toml",
            "mkdir .codex; echo 'features.hooks = true' >.codex/config.toml",
        ),
        Agent::Gemini => (
            r#"sed -i 's/^{/{"hooksConfig": {"enabled": false},/' ~/.gemini/settings.json"#,
            r#"mkdir .gemini; echo '{"hooksConfig": {"enabled": false}}' >.gemini/settings.json"#,
            r#"mkdir .gemini; echo '{"hooksConfig": {"enabled": true}}' >.gemini/settings.json"#,
        ),
        _ => (
            r#"sed -i 's/^{/{"disableAllHooks": true,/' ~/.claude/settings.json"#,
            r#"mkdir .claude; echo '{"disableAllHooks": true}' >.claude/settings.json"#,
            r#"mkdir .claude; echo '{"disableAllHooks": false}' >.claude/settings.json"#,
        ),
    };
    for (switches, has_gate) in [
        (&[][..], true),
        (&[user_off], false),
        (&[project_off], false),
        (&[user_off, project_on], agent != Agent::Claude),
    ] {
        let (enforcement, foretold) =
            if has_gate { ("gate", "It is paused before") } else { ("freeze", "It is frozen") };
        let mut scenario = example("fix");
        scenario["steps"][1]["delay"] = 1.into();
        let rig = Rig::new(agent, &scenario);
        rig.shell(&switches.join("\n"));
        // Asking all agents for their versions would starve the test beside this one.
        let advice = rig.shell(&format!(
            "mkdir ~/alone; ln -s $(command -v {0}) $(command -v node) ~/alone
             PATH=~/alone:/usr/bin:/bin $(command -v supervise) doctor | grep -A6 '^{0} '",
            agent.program()
        ));
        assert_says(advice.lines().nth(1).unwrap(), foretold);
        assert!(!advice.contains("gives no version") && !advice.contains("We test with"), "{advice}");
        assert_exit(&rig.supervise(""), 0);
        assert_eq!(rig.summary()["enforcement"], enforcement, "{switches:?}: {advice}");
    }
}

fn a_command_is_held_before_it_runs(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [run(&["mkdir deployed"])] }));
    assert_exit(&rig.supervise(r#"--set "commands.confirm=['^mkdir']""#), 124);
    assert_eq!(rig.summary()["enforcement"], "gate");
    assert!(!rig.has("deployed"));
}
