//! What `supervise doctor` foretells, against what a run then gets.

use super::rig::{Agent, Rig, example};
use crate::support::*;

on_each_agent!(the_doctor_foretells_the_hold);

fn the_doctor_foretells_the_hold(agent: Agent) {
    let (user_off, project_off, project_on) = match agent {
        Agent::Codex => (
            r"sed -i 's/^\[features\]/&\nhooks = false/' ~/.codex/config.toml",
            "mkdir .codex; echo 'features.hooks = false' >.codex/config.toml",
            "mkdir .codex; echo 'features.hooks = true' >.codex/config.toml",
        ),
        Agent::Claude => (
            r#"sed -i 's/^{/{"disableAllHooks": true,/' ~/.claude/settings.json"#,
            r#"mkdir .claude; echo '{"disableAllHooks": true}' >.claude/settings.json"#,
            r#"mkdir .claude; echo '{"disableAllHooks": false}' >.claude/settings.json"#,
        ),
    };
    for (switches, has_gate) in [
        (&[][..], true),
        (&[user_off], false),
        (&[project_off], false),
        (&[user_off, project_on], agent == Agent::Codex),
    ] {
        let (enforcement, foretold) = if has_gate { ("gate", "hook gate") } else { ("freeze", "freeze") };
        let mut scenario = example("fix");
        scenario["steps"][1]["delay"] = 1.into();
        let rig = Rig::new(agent, &scenario);
        rig.shell(&switches.join("\n"));
        let advice = rig.shell(&format!("supervise doctor | grep -A2 '^{} '", agent.program()));
        assert_says(advice.lines().nth(1).unwrap(), &format!("Held by {foretold}"));
        assert!(!advice.contains("We test with"), "{advice}");
        assert_exit(&rig.supervise(""), 0);
        assert_eq!(rig.summary()["enforcement"], enforcement, "{switches:?}: {advice}");
    }
}
