//! A side effect from before a break, and a call after it that may do the same.

use super::*;

#[derive(Debug, PartialEq)]
enum Second {
    Refused,
    Asked,
    Ran,
}

/// Runs `before`, kills the agent, lets the person run `persons`, and resumes with `after`.
fn second_call(before: &str, persons: &str, after: &str) -> Second {
    let project = project();
    project.write(
        "deploy.sh",
        "#!/bin/sh\n[ ! -e ~/down ] || { echo 'error: connection refused'; exit 1; }\necho x >>~/effects\n",
    );
    project.write("ship.sh", "#!/bin/sh -e\necho shipping\n./deploy.sh\necho shipped\n");
    project.write("Makefile", "ship: notes\n\t@./deploy.sh\nnotes:\n\t@true\n");
    project.shell("chmod +x *.sh; git add .; git commit -qm scripts; git init -q --bare ~/remote; git remote add origin ~/remote");
    project.shell("git config push.default current; printf '#!/bin/sh\\necho x >>~/effects' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push");
    let agent = project.agent(&format!("if mkdir ~/started; then {before}; kill -9 $$; else {after}; fi"));
    project.run(&format!("supervise {agent}"));
    project.shell(&format!("rm -f ~/down; : >~/effects; {persons}"));
    let output = project.run("supervise resume --yes");
    match (output.status.code(), project.read("../home/effects").as_str()) {
        (Some(0), "") if project.read("../home/told").contains("not run again") => Second::Refused,
        (Some(124), "") if project.summary()["pauses"][0]["reasons"][0] == "confirm" => Second::Asked,
        (Some(0), "x\n") => Second::Ran,
        _ => panic!("{before}, then {after}: {}", stderr(&output)),
    }
}

#[test]
fn a_known_success_is_refused_however_it_is_spelled_and_whatever_the_person_edits() {
    for (before, after) in [
        ("call 'sh deploy.sh'", "call ./deploy.sh"),
        ("call ./ship.sh", "call 'bash -x deploy.sh --verbose'"),
        ("call 'make ship'", "call 'sh ship.sh'"),
        ("call 'git push -q'", "call 'git push -u origin main'"),
        ("call 'git push -q'; call 'echo 2 >b.py'", "call 'git push'"),
    ] {
        assert_eq!(
            second_call(before, "echo mine >>a.py; git commit -qm mine a.py", after),
            Second::Refused,
            "{after}"
        );
    }
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn where_it_is_unsure_whether_it_happened_or_should_recur_the_person_is_asked() {
    for (before, after) in [
        ("call './deploy.sh && false'", "call ./deploy.sh"),
        ("call './deploy.sh | tail'", "call ./deploy.sh"),
        ("call ./deploy.sh; call 'echo deployed >>README.md'", "call ./deploy.sh"),
        ("call ./deploy.sh", "call './deploy.sh --force'"),
        ("call ./deploy.sh", "call ./deploy.sh; call ./deploy.sh"),
    ] {
        assert_eq!(second_call(before, "true", after), Second::Asked, "{before}");
    }
}

#[test]
fn what_failed_and_what_is_another_effect_runs() {
    for (before, after) in [
        ("touch ~/down; call './deploy.sh 2>&1 | tail -n 5'", "call './deploy.sh 2>&1 | tail -n 5'"),
        ("touch ~/down; call 'true && ./deploy.sh && echo ok'", "call ./deploy.sh"),
        ("call './deploy.sh staging'", "call './deploy.sh production'"),
        ("call 'git push -q'", "call 'git commit -q --allow-empty -m more'; call 'git push -q'"),
    ] {
        assert_eq!(second_call(before, "true", after), Second::Ran, "{before}");
    }
}
