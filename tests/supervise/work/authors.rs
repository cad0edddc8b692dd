//! Who wrote a change, as a rollback and the count of files show it.

use serde_json::json;

use super::*;

const TREE: &str = "find . -path ./.git -prune -o -printf '%p %m\\n' -type f -exec cat {} + | sort";

#[test]
#[ignore = "slow: run tests/agents/run"]
fn ordinary_shell_edits_roll_back_with_no_extra_step() {
    let project = project();
    project.write("fix.sh", "sed -i s/two/2/ a.py\n");
    project.write(
        "gen.py",
        "import sys\nname = 'made' + '.py'\nopen(name, 'w').write('x')\nprint('Wrote', name)\n",
    );
    project.write("../home/bin/black", "#!/bin/sh\nsed -i 's/ = /=/' ./*.py\n");
    project.shell("chmod +x ~/bin/black; git add .; git commit -qm tools; echo mine >>README.md");
    let start = project.shell(TREE);
    for command in [
        "sed -i s/one/1/ *.py",
        "cat >new.py <<EOF\nx = 1\nEOF",
        "grep -l two *.py | xargs sed -i s/two/second/ && sleep 0",
        "for f in *.py; do mv $f ${f%.py}.ts; done",
        "mkdir -p d/e; for i in $(seq 3); do echo $i >d/e/f$i.py; done",
        "PATH=~/bin:$PATH black . && python3 -c pass",
        "git reset -q --hard && sleep 0",
        "sh fix.sh",
        "python3 gen.py",
        "chmod 600 a.py; rm -r b.py",
    ] {
        project.write("../home/command", command);
        supervise(&project, "call \"$(cat ~/command)\"");
        assert_ne!(project.shell(TREE), start, "{command}");
        assert!(!project.shell("supervise report").contains("may be yours"), "{command}");
        let preview = project.shell(ROLL_BACK);
        assert_eq!(project.shell(TREE), start, "{command}\n{preview}");
        assert!(!preview.contains("HEAD has moved"), "{preview}");
    }
}

#[test]
fn what_git_writes_with_other_line_ends_or_a_conflict_is_the_agents() {
    let project = project();
    project.shell("git switch -qc other; echo 'b = 2' >b.py; git commit -qam other; git switch -q main");
    project.shell("echo 'b = 3' >b.py; echo 'a.py eol=crlf' >.gitattributes; git add .; git commit -qm main");
    project.write("a.py", "mine\r\n");
    supervise(&project, "call 'git reset -q --hard'; call 'git cherry-pick other'");
    assert_eq!(project.shell("head -qn1 a.py b.py"), "one\r\n<<<<<<< HEAD\n");
    project.shell(ROLL_BACK);
    assert_eq!(project.shell("cat a.py b.py"), "mine\r\nb = 3\n");
}

#[test]
fn a_save_during_a_command_is_counted_listed_first_and_left_unless_chosen() {
    let project = project();
    let script = format!("call 'grep -l one *.py | xargs sed -i s/one/1/; {SLOW}; git status --short'");
    supervise_beside(&project, &script, "echo my paragraph >>README.md; echo design >z.md; echo mine >>b.py");
    assert_eq!(project.summary()["used"]["files"], 4);
    let named = "README.md (may be yours), a.py, b.py (may be yours), z.md (may be yours)";
    assert_says(&project.shell("supervise report"), named);
    let preview = project.shell(ROLL_BACK);
    assert!(preview.find("z.md") < preview.find("a.py"), "{preview}");
    assert_eq!(
        project.shell("head -n1 a.py; tail -qn1 README.md z.md b.py"),
        "one\nmy paragraph\ndesign\nmine\n"
    );
    project.shell("supervise rollback --to start --all --yes");
    assert_eq!(project.shell("git status --short"), "");
    assert_says(&project.shell(ROLL_BACK), "nothing to restore");
}

#[test]
fn a_file_that_vanished_during_a_command_comes_back() {
    let project = project();
    supervise_beside(&project, &format!("call '{SLOW}'"), "rm b.py");
    project.shell(ROLL_BACK);
    assert_eq!(project.read("b.py"), "b = 1\n");
}

#[test]
fn a_file_that_a_command_holds_open_is_the_agents() {
    let project = project();
    // The host looks at open files on its tick, and also as a hook arrives.
    let writer =
        "python3 -c \"f = open(chr(120), chr(119)); open('../home/open', 'w'); import time; time.sleep(60)\"";
    project.write(
        "../home/writer",
        format!("{writer} >/dev/null 2>&1 & echo $! >~/writer.pid; until [ -e ~/open ]; do sleep 0.02; done"),
    );
    supervise(&project, "call 'eval \"$(cat ~/writer)\"'; kill $(cat ~/writer.pid)");
    project.shell(ROLL_BACK);
    assert!(!project.has("x"));
}

#[test]
fn the_agents_lines_come_out_of_a_file_that_both_edited() {
    let project = project();
    supervise(&project, "call 'sed -i s/three/3/ a.py'");
    project.shell("echo mine >>a.py");
    assert_says(&project.shell(ROLL_BACK), "only the agent's lines");
    assert_eq!(project.read("a.py"), "one\ntwo\nthree\nmine\n");
    project.shell("supervise rollback --undo --yes");
    assert_eq!(project.read("a.py"), "one\ntwo\n3\nmine\n");
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn what_arrives_with_a_pull_a_merge_or_a_switch_is_neither_counted_nor_reverted() {
    for command in ["git pull -q . team", "git merge -q team", "git switch -q team"] {
        for is_by_agent in [true, false] {
            let project = project();
            project.shell("git switch -qc team; touch t1 t2; git rm -q b.py; git add .; git commit -qm team; git switch -q main");
            if is_by_agent {
                supervise(&project, &format!("call '{command}'; call 'echo 1 >own.py'"));
            } else {
                supervise_beside(&project, &format!("call '{SLOW}'; call 'echo 1 >own.py'"), command);
            }
            assert_eq!(
                (&project.summary()["files"], warnings(&project, "")),
                (&json!(["own.py"]), vec![]),
                "{command}"
            );
            project.shell(ROLL_BACK);
            assert_eq!(project.shell("git status --short"), "", "{command}");
        }
    }
}

#[test]
fn what_the_agent_writes_and_commits_in_one_call_is_still_its_own() {
    let project = project();
    supervise(&project, "call 'git switch -qc topic && echo 2 >b.py && git commit -qam work'");
    assert_eq!(project.summary()["files"], json!(["b.py"]));
}

#[test]
fn what_a_second_run_writes_is_that_runs() {
    let project = project();
    let job = project.start(&format!(
        "exec supervise --summary ~/first.json {}",
        project.agent(&format!("call '{SLOW}'"))
    ));
    project.wait_for_file("busy");
    let first = project.summary()["run"].as_str().unwrap().to_owned();
    supervise(&project, "call 'echo 1 >second.py; rm b.py'");
    project.shell("touch ~/go");
    assert_exit(&job.wait(), 0);
    assert_eq!(project.shell("grep -c second.py ~/first.json || true"), "0\n");
    assert_says(
        &project.shell(&format!("supervise rollback {first} --to start --all --yes")),
        "nothing to restore",
    );
}

#[test]
fn what_a_formatter_does_after_an_edit_rolls_back_with_it() {
    let project = project();
    let script = "call \"echo 'b = 2' >b.py\"; finish Done";
    assert_exit(&try_supervise(&project, "--done-when \"sed -i 's/ //g' b.py\"", script), 0);
    assert_eq!(project.read("b.py"), "b=2\n");
    project.shell(ROLL_BACK);
    assert_eq!(project.read("b.py"), "b = 1\n");
}

#[test]
fn a_save_beside_the_agents_server_is_the_persons() {
    let project = project();
    let server = "import http.server as h\ns = h.HTTPServer(('127.0.0.1', 0), h.BaseHTTPRequestHandler)\nopen('../home/up', 'w')\ns.serve_forever(0.01)\n";
    project.write("../home/serve.py", server);
    let start = "setsid python3 ~/serve.py >/dev/null 2>&1 & echo $! >~/server; until [ -e ~/up ]; do sleep 0.02; done";
    let script = format!("call '{start}'; call 'echo 2 >b.py'; {SLOW}; call ls; kill $(cat ~/server)");
    supervise_beside(&project, &script, "echo design >z.md");
    assert_eq!(project.summary()["files"], json!(["b.py"]));
}

#[test]
fn a_busy_start_spends_nothing_and_is_not_blindness() {
    let project = project();
    let saves = "for n in 1 2 3 4 5 6 7 8; do echo $n >save-$n.md; hook PreModelRequest; done";
    supervise(&project, &format!("{saves}; call 'echo 2 >b.py'"));
    let summary = project.summary();
    assert_eq!((&summary["files"], &summary["pauses"]), (&json!(["b.py"]), &json!([])));
}

#[test]
fn on_a_small_form_doubtful_files_come_first_and_one_key_chooses_them() {
    for (keys, is_kept) in [("", true), ("a", false)] {
        let project = project();
        let script = format!("call 'for n in $(seq 20); do echo >a$n.py; done'; call '{SLOW}'; call ls");
        let line = format!(
            "supervise --set limits.tool_calls=2 --set checkpoint.ask_agent=false {}",
            project.agent(&script)
        );
        let terminal = Terminal::running(&project, (80, 24), &line);
        project.wait_for_file("busy");
        project.shell("echo design >z.md; touch ~/go");
        terminal.see(FORM_IS_READY);
        terminal.send("b");
        let screen = terminal.see("Left alone, as they may be yours: 1 file.");
        assert_says(&screen, "> keep z.md may be yours");
        terminal.send(&format!("{keys}\r"));
        terminal.see("[exit 0]");
        assert_eq!((project.has("z.md"), project.has("a1.py")), (is_kept, false));
    }
}
