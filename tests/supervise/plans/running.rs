//! What each task gets, and what becomes of the person's checkout.

use serde_json::json;

use super::*;

#[test]
fn tasks_run_side_by_side_and_the_checkout_is_untouched() {
    let meeting =
        |own: &str, other: &str| format!("test -e a; touch ~/{own}; {}; echo {own} >{own}", until(other));
    let tasks = [
        task("a", "echo a >a; git add a; git commit -n -qm mine", "verify = ['test -e a', 'touch litter']"),
        task("b", &meeting("b", "c"), "needs = ['a']"),
        task("c", &meeting("c", "b"), "needs = ['a']"),
        task("d", "cat a b c >d", "needs = ['b', 'c']"),
    ];
    let project = project(&format!("parallel = 2\n{}", tasks.concat()));
    project.shell("echo staged >>shared.txt; git add .; echo edited >>shared.txt; touch mine; printf '#!/bin/sh\nexit 1' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    let checkout = "git status --porcelain --branch; git rev-parse HEAD; cat shared.txt; git diff --cached; git stash list";
    let before = project.shell(checkout);

    let output = project.run(&format!("{RUN} --summary ~/summary.json"));
    assert_exit(&output, 0);
    assert_says(&stderr(&output), "will not see what you have changed");
    assert_eq!(
        (merged_files(&project), project.shell("git show result:d")),
        ("a b c d".into(), "a\nb\nc\n".into())
    );
    assert_eq!(project.shell(checkout), before);
    assert_eq!(
        project.shell("git branch --format '%(refname:short)'; git worktree list | wc -l"),
        "main\nresult\n1\n"
    );
    assert_eq!(
        project.shell("git log --format=%s main..result | sort"),
        "b: update b\nc: update c\nd: update d\nmine\n"
    );
    let summary: Value = serde_json::from_str(&project.read("../home/summary.json")).unwrap();
    assert_eq!((&summary["outcome"], &summary["total"]["files"]), (&json!("done"), &json!(4)));
    assert_says(&project.shell("supervise list"), summary["plan"].as_str().unwrap());
}

#[test]
fn a_prompt_holds_the_goal_its_own_text_and_its_needs_handoffs_alone() {
    let tasks = [
        task("far", "echo far-words; touch far-file", ""),
        task("aside", "echo aside-words", ""),
        task(
            "near",
            "echo The key is near-$((6 * 7)); echo Commit message: Add it; touch near-file",
            "needs = ['far']",
        ),
        task("own", "true \"$(echo {prompt})\"", "needs = ['near']"),
    ];
    let project = project(&tasks.concat());
    assert_exit(&project.run(RUN), 0);
    assert_eq!(
        prompts(&project, "own")[0].split_once("\n\nEnd your last message").unwrap().0,
        "Goal of the whole plan: The goal\n\nYour task, which is one part of it:\ntrue \"$(echo {prompt})\"\n\n\
          Done already, and in your working tree:\n- near: Changed near-file. The key is near-42"
    );
}

#[test]
fn included_files_and_the_setup_are_there_and_are_not_merged() {
    let project = project(&format!(
        "setup = 'cat .env >made'\n{}",
        task("a", "cat made conf/local >seen; test ! -e other", "")
    ));
    project.shell("echo KEY=1 >.env; mkdir conf; echo local >conf/local; touch other; printf '.env\\nconf/\\n' >.worktreeinclude");
    assert_exit(&project.run(RUN), 0);
    assert_eq!(
        (merged_files(&project), project.shell("git show result:seen")),
        ("seen".into(), "KEY=1\nlocal\n".into())
    );
    assert_eq!(project.shell("git worktree list | wc -l"), "1\n");
}

#[test]
fn the_ceiling_is_over_all_tasks_and_only_a_person_raises_it() {
    let tasks = [
        task("a", "touch a1 a2", ""),
        task("b", &format!("touch b1 b2; {}", until("raised")), "needs = ['a']"),
        task("c", "touch c", "needs = ['b']"),
    ];
    let project = project(&format!("[ceiling]\nfiles = 3\n{}", tasks.concat()));
    for command in [RUN, "supervise plan resume"] {
        let output = project.run(command);
        assert_exit(&output, 124);
        assert_says(&stderr(&output), "reached its ceiling on files, 3");
    }
    assert_eq!((merged_files(&project), prompts(&project, "b").len()), ("a1 a2".into(), 1));
    project.shell("touch ~/raised; supervise plan resume --set ceiling.files=5");
    assert_eq!(merged_files(&project), "a1 a2 b1 b2 c");
}

#[test]
fn a_malformed_draft_is_handed_back_with_its_error() {
    let project = project("");
    let draft = |need: &str| {
        format!(
            "Here it is.\n```toml\nsetup = 'make deps'\nverify = ['make check']\n{}{}```\n",
            task("a", "Do a", "agent = ['rm']"),
            task("b", "Do b", &format!("needs = ['{need}']"))
        )
    };
    project.write("../home/first", draft("aa"));
    project.write("../home/second", draft("a"));
    project.write(
        "../home/drafter",
        r#"case $1 in *'needs `aa`, which is no task'*) cat ~/second ;; *) cat ~/first ;; esac"#,
    );
    project.shell("supervise plan new 'The goal' -- sh ~/drafter >~/drafted.toml");
    let drafted: toml::Table = project.read("../home/drafted.toml").parse().unwrap();
    assert_eq!(
        (drafted["goal"].as_str(), drafted["agent"][2].as_str()),
        (Some("The goal"), Some("{prompt}"))
    );
    assert_eq!(
        (drafted["setup"].as_str(), drafted["verify"][0].as_str()),
        (Some("make deps"), Some("make check"))
    );
    assert!(drafted["task"][0].get("agent").is_none());
    assert_says(&project.shell("supervise plan check ~/drafted.toml"), "a -> b");
    assert_eq!(project.summary()["budget"], "explore");

    let output = project.run("supervise plan new 'The goal' -- sh -c 'cat ~/first'");
    assert_exit(&output, 124);
    assert_says(&stderr(&output), "3 malformed drafts");
}

#[test]
fn the_examples_are_valid_and_drawn() {
    let project = Project::new();
    project.write("login.toml", include_str!("../../../examples/plans/login.toml"));
    project.write("bugfix.toml", include_str!("../../../examples/plans/bugfix.toml"));
    insta::assert_snapshot!(
        project.shell("supervise plan check login.toml; supervise plan check bugfix.toml")
    );
}

#[test]
fn reports_keep_a_tasks_words_as_text() {
    let project = project(&task("a", r"printf '<script>\033[2J' >&2; exit 1", "attempts = 1"));
    assert_exit(&project.run(RUN), 124);
    let reports = project.shell("supervise report --html ~/page.html; supervise report --markdown");
    assert!(reports.contains("It failed 1 attempt") && !reports.contains('\x1b'), "{reports}");
    let page = project.read("../home/page.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script>"), "{page}");
}

#[test]
fn a_plan_is_verified_only_by_a_check() {
    for (script, check, outcome, code) in [
        ("true", "", "unverified", 123),
        ("touch a", "", "done", 0),
        ("true", "verify = ['true']", "verified", 0),
    ] {
        let project = project(&task("a", script, check));
        assert_exit(&project.run(RUN), code);
        assert_eq!(project.summary()["outcome"], outcome);
    }
}
