//! What an agent prints, and what a terminal does, never takes the dashboard down or reaches past it.

use super::UNTIL_GO;
use crate::support::*;

fn dashboard_of(project: &Project, script: &str) -> Terminal {
    project.write("../home/agent.sh", script);
    Terminal::running(project, (100, 30), "supervise --set signals.blind=off -- sh ~/agent.sh")
}

#[test]
fn an_endless_flood_is_paused_and_stopped() {
    let project = Project::new();
    let terminal = dashboard_of(&project, r"exec yes $(printf '\033[31mflood\033[0m')");
    terminal.see("flood");
    terminal.send("\x1cp");
    project.wait_until("/state", "paused");
    project.shell("supervise stop");
    terminal.see("[exit ");
    assert!(terminal.is_restored());
}

#[test]
fn a_flood_in_the_log_hides_no_call_and_stays_out_of_the_journal() {
    let project = Project::new();
    let call = r#"echo '{"event":"call","command":"./work"}'"#;
    let script = format!("(yes noise | head -n 300000; {call}; {call}) >>$SUPERVISE_EVENTS; {UNTIL_GO}");
    project.write("../home/agent.sh", script);
    project.run("supervise --agent script --set limits.tool_calls=1 -- sh ~/agent.sh");
    let summary = project.summary();
    assert_eq!(summary["skipped_lines"], 300_000);
    assert_eq!(summary["total"]["tool_calls"], 2);
    assert!(std::fs::read_to_string(project.journal()).unwrap().lines().count() < 1000);
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn what_follows_a_flood_in_the_log_is_counted_though_the_agent_has_exited() {
    let project = Project::new();
    project.write("../home/log", "noise\n".repeat(800_000) + "{\"event\":\"call\",\"command\":\"./work\"}\n");
    project.run("supervise --agent script -- sh -c 'cat ~/log >>$SUPERVISE_EVENTS'");
    assert_eq!(project.summary()["total"]["tool_calls"], 1);
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn what_follows_a_flood_that_no_rule_reads_is_counted_too() {
    let project = Project::new();
    let profile = "programs = []\n[[log]]\npath = '~/bot.log'\nformat = 'text'\n[[log.rule]]\nevent = 'call'\nmatch = '^RUN (?<command>.*)'\n";
    project.write("../home/.config/supervise/agents/mine.toml", profile);
    project.write("../home/log", "noise\n".repeat(800_000) + "RUN ./work\n");
    project.run("supervise --agent mine -- sh -c 'cat ~/log >>~/bot.log'");
    assert_eq!(project.summary()["total"]["tool_calls"], 1);
}

#[test]
fn binary_output_leaves_the_dashboard_and_the_terminal_whole() {
    let project = Project::new();
    let mut random = fastrand::Rng::with_seed(1);
    project.write("../home/noise", (0..1_000_000).map(|_| random.u8(..)).collect::<Vec<_>>());
    let terminal = dashboard_of(
        &project,
        &format!(r"stty -echo -isig; cat ~/noise; printf '\030\033cthe end'; {UNTIL_GO}"),
    );
    assert_says(&terminal.see("the end"), "RUNNING");
    project.write("../home/go", "");
    terminal.see("[exit 0]");
    assert!(terminal.is_restored());
}

#[test]
fn hostile_sequences_stay_inside_the_agents_own_screen() {
    let project = Project::new();
    let sequences = [
        // Read the clipboard, have the title typed back, resize the window, and tunnel through tmux.
        r"\033]52;c;?\007\033]0;rm -rf\007\033[21t\033[8;1;1t\033Ptmux;\033\033]52;c;?\007\033\\",
        // Leave our screen, and write over its bars.
        r"\033[?1049l\033[2J\033[0;0Habove\033[999;1Hbelow\033[?25l\033[?1003h",
        r"\033[65535@\033[65535L\033[65535S\033[99999999999999999999C",
    ];
    let script = format!(
        r"stty raw -echo; printf '{}\033[5;1Hthe end\033[5n'; head -c4 >~/typed; {UNTIL_GO}",
        sequences.concat()
    );
    let terminal = dashboard_of(&project, &script);
    assert_says(terminal.see("the end").lines().next().unwrap(), "RUNNING");
    assert!(terminal.parser.lock().unwrap().screen().alternate_screen());
    project.write("../home/go", "");
    terminal.see("[exit 0]");
    assert_eq!(project.read("../home/typed"), "\x1b[0n", "only the last, harmless question has an answer");
    assert!(terminal.is_restored());
}

#[test]
fn a_storm_of_resizes_down_to_one_cell_ends_at_the_last_size() {
    let project = Project::new();
    let terminal = dashboard_of(&project, "seq 500; while read line; do stty size; done");
    terminal.see("500");
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..300 {
        let largest = if round % 2 == 0 { 4 } else { 200 };
        terminal.resize_unseen((random.u16(0..largest), random.u16(0..largest)));
        terminal.send("x");
    }
    terminal.resize((140, 40));
    terminal.see("4 Timeline");
    // A key may reach the agent before the last resize does.
    wait_for("the last size", || {
        terminal.send("\r");
        let screen = terminal.screen();
        if screen.contains("38 100") { Ok(()) } else { Err(screen) }
    });
}

#[test]
fn a_burst_of_keys_arrives_whole() {
    let project = Project::new();
    let terminal = dashboard_of(&project, "stty raw -echo; echo ready; head -c 10000 >~/keys");
    terminal.see("ready");
    let keys = "0123456789".repeat(1000);
    terminal.send(&keys);
    terminal.see("[exit 0]");
    assert_eq!(project.read("../home/keys"), keys);
}

#[test]
fn a_row_that_was_painted_alone_is_erased_by_a_whole_painting() {
    let project = Project::new();
    let terminal = dashboard_of(&project, "echo ready; exec cat");
    terminal.see("ready");
    terminal.send(&format!("{:>60}", "漢 typed"));
    terminal.see("漢 typed");
    terminal.send("\x1cd");
    wait_for("the diff to cover it", || {
        Some(terminal.screen()).filter(|screen| screen.contains("typed")).map_or(Ok(()), Err)
    });
    terminal.send("q");
    terminal.see("漢 typed");
}
