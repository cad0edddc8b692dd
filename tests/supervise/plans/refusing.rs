//! What is refused before anything starts.

use super::*;

#[test]
fn a_bad_plan_is_refused_at_its_place_and_nothing_is_made() {
    let good = task("a", "touch ~/ran", "");
    for (plan, set_up, cause) in [
        (
            format!("{good}{}{}", task("b", "true", "needs = ['c']"), task("c", "true", "needs = ['b']")),
            "",
            "cycle: b -> c -> b",
        ),
        (format!("{good}{}", task("b", "true", "needs = ['z']")), "", "needs `z`, which is no task"),
        (format!("{good}{good}"), "", "two tasks have the id `a`"),
        (format!("{good}{}", task("a/../..", "true", "")), "", "no safe name"),
        (format!("{good}{}", task("b", "true", "budget = 'huge'")), "", "no budget named `huge`"),
        (
            format!("{good}{}", task("b", "true", "agent = ['claude', '{prompt}']")),
            "",
            "must run claude headless",
        ),
        (format!("{good}{}", task("b", "true", "agent = ['no-such-agent']")), "", "was not found"),
        (format!("[ceiling]\ncost = 5\n{good}"), "", "reports no cost"),
        (
            good.clone(),
            "git switch -qc result; git commit -q --allow-empty -m theirs; git switch -q main",
            "already holds other work",
        ),
        (good.clone(), "git switch -qc result", "which is checked out"),
        (good.clone(), "sed -i s/result/a..b/ ~/plan.toml", "no name for a git branch"),
    ] {
        let project = project(&plan);
        project.shell(set_up);
        let branches = project.shell("git for-each-ref");
        let output = project.run(RUN);
        assert_exit(&output, 125);
        assert_says(&stderr(&output), cause);
        assert_says(&stderr(&output), "plan.toml:");
        assert_eq!(project.shell("git for-each-ref"), branches);
        assert!(
            !project.has("../home/ran") && !project.has("../home/.local/state/supervise/plans"),
            "{cause}"
        );
    }
}

#[test]
fn a_plan_needs_a_commit_and_a_resume_needs_a_plan() {
    let project = Project::new();
    write_plan(&project, &task("a", "true", ""));
    for (command, cause) in [(RUN, "starts from a commit"), ("supervise plan resume", "no plan has been run")]
    {
        let output = project.run(command);
        assert_exit(&output, 125);
        assert_says(&stderr(&output), cause);
    }
}

#[test]
fn an_agent_cannot_decide_for_its_plan() {
    let project = project(&task("a", "! supervise plan stop $SUPERVISE_PLAN 2>~/said; touch a", ""));
    assert_exit(&project.run(RUN), 0);
    assert_says(&project.read("../home/said"), "an agent cannot decide");
}
