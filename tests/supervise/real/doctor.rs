//! What `supervise doctor` foretells, against what a run then gets.

use super::rig::{Agent, Rig, example};
use crate::support::*;

on_each_agent!(the_doctor_foretells_the_hold);

fn the_doctor_foretells_the_hold(agent: Agent) {
    let switches = match agent {
        Agent::Codex => [
            r"sed -i 's/^\[features\]/&\nhooks = false/' ~/.codex/config.toml",
            "mkdir .codex; echo 'features.hooks = true' >.codex/config.toml",
        ],
        Agent::Claude => [
            r#"sed -i 's/^{/{"disableAllHooks": true,/' ~/.claude/settings.json"#,
            r#"mkdir .claude; echo '{"disableAllHooks": false}' >.claude/settings.json"#,
        ],
    };
    for (switched, enforcement, foretold) in
        [(0, "gate", "hook gate"), (1, "freeze", "freeze"), (2, "gate", "hook gate")]
    {
        let mut scenario = example("fix");
        scenario["steps"][1]["delay"] = 1.into();
        let rig = Rig::new(agent, &scenario);
        rig.shell(&switches[..switched].join("\n"));
        let advice = rig.shell(&format!("supervise doctor | grep -A2 '^{} '", agent.program()));
        assert_says(advice.lines().nth(1).unwrap(), &format!("Held by {foretold}"));
        assert!(!advice.contains("We test with"), "{advice}");
        assert_exit(&rig.supervise(""), 0);
        assert_eq!(rig.summary()["enforcement"], enforcement, "{advice}");
    }
}
