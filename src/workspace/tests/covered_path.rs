//! Naming a write before it happens, as a snapshot would name it afterwards.

use std::path::Path;

use super::fixture::Project;

#[test]
fn a_covered_file_is_named_whether_or_not_it_exists() {
    let project = Project::committed(&[(".gitignore", "*.env\n"), ("src/a.rs", ""), ("tracked.env", "")]);
    let workspace = project.open();
    let name = |path| workspace.covered_path(&project.root.join(path));
    for path in ["src/a.rs", "new/deep/b.rs", "tracked.env"] {
        assert_eq!(name(path).as_deref(), Some(path));
    }
    assert_eq!(name("new/../src/./a.rs").as_deref(), Some("src/a.rs"));
    assert_eq!(workspace.covered_path(Path::new("src/a.rs")).as_deref(), Some("src/a.rs"));
}

#[test]
fn what_no_snapshot_would_report_has_no_name() {
    let project = Project::committed(&[(".gitignore", "*.env\nout/\n"), ("src/a.rs", "")]);
    let workspace = project.open();
    for path in ["", "src", "new/a.env", "out/d/a", "node_modules/a", ".git/config", "../a", "../project2/a"]
    {
        assert_eq!(workspace.covered_path(&project.root.join(path)), None, "{path}");
    }
}

#[test]
fn symlinks_are_followed_as_a_write_would_follow_them() {
    let project = Project::plain(&[("src/a.rs", "")]);
    project.link("../alias", &project.root);
    project.link("dangling", "src/new.rs");
    project.link("away", &project.home);
    project.link("loop", "loop");
    let workspace = project.open();
    let name = |path| workspace.covered_path(&project.root.join(path));
    assert_eq!(name("../alias/src/a.rs").as_deref(), Some("src/a.rs"));
    assert_eq!(name("dangling").as_deref(), Some("src/new.rs"));
    assert_eq!(name("away/file"), None);
    assert_eq!(name("loop"), None);
}

#[test]
fn a_new_rule_applies_from_the_next_snapshot() {
    let project = Project::plain(&[("d/old.log", "")]);
    let mut workspace = project.open();
    project.write(".gitignore", "*.log\n");
    workspace.snapshot().unwrap();
    assert_eq!(workspace.covered_path(&project.root.join("d/new.log")), None);
    assert_eq!(workspace.covered_path(&project.root.join("d/old.log")).as_deref(), Some("d/old.log"));
}
