use super::*;

fn edit(old: &str, new: &str) -> (&'static str, Value, &'static str) {
    ("Edit", json!({ "file_path": "/app/src/a.py", "old_string": old, "new_string": new }), "Updated")
}

fn of_commands(commands: &[&str]) -> Run {
    Run::of_calls(&commands.iter().map(|command| bash(command)).collect::<Vec<_>>())
}

#[test]
fn undoing_an_edit_returns_to_the_earlier_ids() {
    let run = Run::of_calls(&[edit("x\ny", "x\nz"), edit("p", "q"), edit("q\nr", "p\nr"), edit("z", "y")]);
    let trees = run.snapshots();
    assert_eq!(trees[2].tree, trees[0].tree);
    assert_ne!(trees[1].tree, trees[0].tree);
    assert_eq!(trees[3].changes[0].after, trees[0].changes[0].before);
    let hunk = &trees[0].changes[0].hunks[0];
    assert_eq!((hunk.old_text.as_str(), hunk.new_text.as_str(), hunk.new_lines), ("y\n", "z\n", 1));
}

#[test]
fn the_root_is_inferred_and_what_lies_outside_is_dropped() {
    let run = Run::of_calls(&[bash("echo 1 > /tmp/scratch"), edit("a", "b")]);
    assert_eq!(run.reading.root, Some("/app".into()));
    assert_eq!(run.calls().iter().flat_map(|call| &call.writes).collect::<Vec<_>>(), ["src/a.py"]);
    assert_eq!(run.snapshots().len(), 1);
}

#[test]
fn a_failed_edit_changes_nothing() {
    let (tool, input, _) = edit("a", "b");
    let run = Run::of_calls(&[(tool, input, "<tool_use_error>Not found</tool_use_error>")]);
    assert_eq!((run.snapshots().len(), run.results()[0].succeeded), (0, Some(false)));
}

#[test]
fn a_scratch_file_is_created_rewritten_and_removed() {
    let (one, two) = ("cat > try.py <<'EOF'\n1\nEOF", "cat <<EOF > try.py\n2\nEOF");
    let run = of_commands(&[one, two, one, "rm -f try*.py never.py"]);
    let trees = run.snapshots();
    assert_eq!(trees[0].changes[0].before, None);
    assert_eq!(trees[2].tree, trees[0].tree);
    assert_eq!((trees[3].changes.len(), &trees[3].changes[0].after), (1, &None));
}

#[test]
fn git_and_backups_restore_what_sed_changed() {
    for undo in ["git checkout -- a.py", "git restore .", "git stash", "mv /tmp/a.bak a.py"] {
        let run = of_commands(&["cp a.py /tmp/a.bak", r"sed -i 's/f\(x/g/' a.py", undo]);
        let (edited, undone) = (&run.snapshots()[0].changes[0], &run.snapshots()[1].changes[0]);
        assert_eq!(edited.hunks[0].old_text, "f(x\n");
        assert_eq!(undone.after, edited.before, "{undo}");
    }
    assert_eq!(of_commands(&["sed -i 1d a.py", "git stash && pytest; git stash pop"]).snapshots().len(), 1);
}

#[test]
fn a_move_is_one_change() {
    let patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-1\n+2\n*** End Patch\nEOF";
    for command in ["git mv a.py b.py", patch] {
        let run = of_commands(&[command]);
        let [change] = run.snapshots()[0].changes.as_slice() else { panic!("{command}") };
        assert_eq!((change.path.as_str(), change.renamed_from.as_deref()), ("b.py", Some("a.py")));
    }
}

#[test]
fn moving_a_folder_leaves_its_removed_files_gone() {
    let run = of_commands(&["touch d/a d/b", "rm d/a", "mv d e"]);
    assert_eq!(run.snapshots()[2].changes.iter().map(|change| &change.path).collect::<Vec<_>>(), ["e/b"]);
}

#[test]
fn a_rewrite_script_changes_its_target_when_it_runs() {
    let script = "cat > /tmp/fix.py <<'EOF'\nold = '''a - b'''\ns = open('calc.py').read()\n\
                  open('calc.py', 'w').write(s.replace(old, \"a + b\"))\nEOF";
    let run = of_commands(&[script, "python3 /tmp/fix.py"]);
    let change = &run.snapshots()[0].changes[0];
    assert_eq!((change.path.as_str(), change.hunks[0].new_text.as_str()), ("calc.py", "a + b\n"));
}

#[test]
fn a_unified_diff_is_read_like_a_patch() {
    let run = of_commands(&["git apply <<'EOF'\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-1\n+2\n\
                             --- /dev/null\n+++ b/b.py\n@@ -0,0 +1 @@\n+3\nEOF"]);
    let changes =
        run.snapshots()[0].changes.iter().map(|change| (change.path.as_str(), change.before.is_some()));
    assert_eq!(changes.collect::<Vec<_>>(), [("a.py", true), ("b.py", false)]);
}

#[test]
fn an_edit_in_a_worktree_that_the_log_shows_is_work() {
    let list = "/app 1a2b3c4 [main]\n/opt/tree 1a2b3c4 [fix]";
    for (command, output, folder, changed) in [
        ("git worktree add -b fix ../opt/tree main", "", "/opt/tree", Some("../opt/tree/a.py")),
        ("git worktree list", list, "/opt/tree", Some("../opt/tree/a.py")),
        ("true", "", "/app.worktrees/fix", Some("../app.worktrees/fix/a.py")),
        ("cat notes", list, "/opt/tree", None),
    ] {
        let write = ("Write", json!({ "file_path": format!("{folder}/a.py"), "content": "a" }), "Written");
        let shown = ("Bash", json!({ "command": command }), output);
        let run = Run::of_calls(&[edit("a", "b"), edit("b", "c"), shown, write]);
        assert_eq!(run.snapshots().get(2).map(|tree| tree.changes[0].path.as_str()), changed, "{command}");
        assert_eq!(run.calls()[3].outside.is_empty(), changed.is_some(), "{command}");
    }
}
