//! The commands and the screens in English and in Chinese.

use crate::review::chat;
use crate::support::*;

const CHINESE: &str = "LANG=zh_CN.UTF-8";

#[test]
fn a_run_that_was_made_in_one_language_reads_in_the_other_and_its_json_is_the_same() {
    let project = Project::new();
    let agent = project.agent("for n in 1 2 3 4 5; do call \"echo $n >a\"; call 'sh missing.sh'; done");
    let output = project.run(&format!("{CHINESE} supervise --foreground {agent}"));
    assert_exit(&output, 124);
    for term in ["目标", "进展", "证据", "剩余问题", "继续理由", "有效执行率"] {
        assert_says(&stderr(&output), term);
    }
    let (english, chinese) =
        (project.shell("supervise show"), project.shell(&format!("{CHINESE} supervise show")));
    assert!(
        english.contains("Retries 3/3") && !english.contains(|it| ('一'..='龥').contains(&it)),
        "{english}"
    );
    assert!(chinese.contains("重试 3/3") && !chinese.contains("fails"), "{chinese}");
    for command in ["show --json", "report --otlp -", "stats --json"] {
        assert_eq!(
            project.shell(&format!("{CHINESE} supervise {command}")),
            project.shell(&format!("supervise {command}"))
        );
    }
}

#[test]
fn what_the_agent_is_told_stays_english() {
    let project = Project::new();
    let agent = project.agent("for n in 1 2 3 4 5; do call \"echo $n >a\"; call 'sh missing.sh'; done");
    project.run(&format!("{CHINESE} supervise --foreground --set unattended.action=replan {agent}"));
    let told = project.read("../home/told");
    assert!(told.contains("still fails the same way") && told.is_ascii(), "{told}");
}

#[test]
fn the_setting_overrides_the_locale_also_for_help_and_for_its_own_files_errors() {
    let project = Project::new();
    project.write("../home/.config/supervise/settings.toml", "language = 'zh-CN'");
    for command in ["--help", "rollback --help", "plan --help", "correct --help"] {
        let help = project.shell(&format!("supervise {command}"));
        assert!(
            help.contains("用法")
                && !["Usage", "Options", "Print", "default:"].iter().any(|it| help.contains(it)),
            "{help}"
        );
    }
    for command in ["rollback", "list --jsn", "show nothing", "-b missing -- true"] {
        assert!(stderr(&project.run(&format!("supervise {command}"))).starts_with("错误"), "{command}");
    }
    project.write("../home/.config/supervise/settings.toml", "mouse = 3\nlanguage = 'zh-CN'");
    assert!(stderr(&project.run("supervise -- true")).starts_with("错误"));
    project.write("../home/.config/supervise/settings.toml", "language = 'en'");
    assert_says(&project.shell(&format!("{CHINESE} supervise --help")), "Every day");
}

#[test]
fn the_review_and_the_report_in_both_languages() {
    let project = chat();
    let (run, root) = (project.summary()["run"].as_str().unwrap().to_owned(), project.shell("pwd -P"));
    for (locale, language) in [("", "en"), (CHINESE, "zh")] {
        for (columns, rows) in [(80, 24), (160, 48)] {
            let terminal =
                Terminal::running(&project, (columns, rows), &format!("{locale} supervise review"));
            terminal.see("+third");
            terminal.send("k\rn");
            terminal.see("n p");
            let screen = terminal.see("▌").replace(&run, "k3f9").replace(root.trim(), "/project");
            let screen: Vec<&str> = screen.lines().map(str::trim_end).collect();
            insta::assert_snapshot!(format!("review_{columns}x{rows}_{language}"), screen.join("\n"));
        }
        // No word is cut at the edge, where the terminal itself would break the line.
        let terminal = Terminal::running(&project, (50, 60), &format!("{locale} supervise report"));
        terminal.see("[exit 0]");
        let parser = terminal.parser.lock().unwrap();
        assert!((4..60).all(|row| !parser.screen().row_wrapped(row)), "{}", parser.screen().contents());
    }
}

#[test]
fn a_known_agent_needs_no_separator() {
    let project = Project::new();
    project.shell(r#"mkdir ~/bin; printf '#!/bin/sh\necho "got $*"\n' >~/bin/aider; chmod +x ~/bin/aider"#);
    let output = project.run("PATH=~/bin:$PATH supervise -b bugfix --goal list aider --budget 3");
    assert_says(&stdout(&output), "--budget 3");
    assert_eq!(project.summary()["budget"], "bugfix");
}
