//! Runs share what they have in common, and each stays whole without the others.

use super::*;

fn kilobytes(project: &Project) -> u64 {
    project.shell("du -sk ~/.local/state/supervise | cut -f1").trim().parse().unwrap()
}

#[test]
fn large_and_small_contents_are_stored_once_and_go_with_their_last_run() {
    let project = project();
    project.shell("mkdir assets; head -c 4000000 /dev/urandom >assets/large; head -c 4000000 /dev/urandom | split -b 20000 - assets/");
    let sums = project.shell("cat assets/* | md5sum");
    supervise(&project, "call 'echo 1 >>b.py'");
    let (first, one_run) = (project.journal(), kilobytes(&project));
    supervise(&project, "call 'echo 1 >>b.py'");
    supervise(&project, "call 'rm -r assets/large assets/a[a-c]'");
    assert!(
        one_run > 7_500 && kilobytes(&project) < one_run + 2_000,
        "{one_run}, then {}",
        kilobytes(&project)
    );

    project.shell(&format!("touch -d 2000-01-01 {}; supervise prune; {ROLL_BACK}", first.display()));
    assert_eq!((project.shell("cat assets/* | md5sum"), first.exists()), (sums, false));
    assert_says(&project.shell("supervise prune --max-size 0"), "Removed 2 runs and freed 8.");
    assert!(kilobytes(&project) < 100);
}
