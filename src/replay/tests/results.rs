use super::*;
use crate::facts::{Action, Finality};

#[test]
fn wrappers_are_stripped_and_give_the_exit_code() {
    let cases = [
        (
            "exec_command",
            "Chunk ID: 1a\nWall time: 2 seconds\nProcess exited with code 2\nOutput:\nno",
            Some(2),
        ),
        ("bash", "<returncode>2</returncode>\n<output>\nno</output>", Some(2)),
        ("bash", r#"{"returncode": 2, "output": "no"}"#, Some(2)),
        ("Bash", "Exit code 2\nno\n\n[error] tool reported failure", Some(2)),
        ("Bash", "no\n\n[stdout]\nno", Some(0)),
        ("execute_bash", "make\r\nno\n[The command completed with exit code 2.]", Some(2)),
        ("run_shell_command", "Output: no\nExit Code: 2\nProcess Group PGID: 7", Some(2)),
        ("shell", r"[{'type': 'input_text', 'text': 'Script completed\nOutput:\n'}, {'text': 'no'}]", None),
    ];
    for (tool, shown, code) in cases {
        let run = Run::of_calls(&[(tool, json!({ "command": "make" }), shown)]);
        let result = run.results()[0];
        assert_eq!((result.output.trim_end(), result.exit_code), ("no", code), "{shown}");
    }
}

#[test]
fn a_timeout_is_no_evidence() {
    for (tool, shown) in [
        ("bash", r#"{"returncode": -1, "output": ""}"#),
        ("Bash", "Exit code 143\nCommand timed out after 2m"),
    ] {
        let run = Run::of_calls(&[(tool, json!({ "command": "make" }), shown)]);
        assert_eq!(run.results()[0].finality, Finality::Interrupted);
    }
}

#[test]
fn the_poll_that_brings_the_end_answers_the_original_call() {
    let session = [
        ("exec_command", json!({ "cmd": "pytest" }), "Process running with session ID 7\nOutput:\na"),
        ("write_stdin", json!({ "session_id": 7 }), "Process running with session ID 7\nOutput:\nb"),
        ("write_stdin", json!({ "session_id": 7 }), "Process exited with code 1\nOutput:\nc"),
    ];
    let task = [
        ("Bash", json!({ "command": "pytest" }), "Command running in background with ID: b7. Output is"),
        ("BashOutput", json!({ "bash_id": "b7" }), "<status>running</status><stdout>ab</stdout>"),
        (
            "BashOutput",
            json!({ "bash_id": "b7" }),
            "<status>failed</status><exit_code>1</exit_code><stdout>c</stdout>",
        ),
    ];
    for calls in [session, task] {
        let run = Run::of_calls(&calls);
        let results: Vec<_> =
            run.results().iter().map(|result| (result.output.as_str(), result.exit_code)).collect();
        assert_eq!(results, [("", None), ("abc", Some(1)), ("", None)]);
        assert_eq!(run.results()[1].id, run.calls()[0].id);
    }
}

#[test]
fn a_script_is_one_entry_whose_output_goes_to_its_last_check() {
    let script = r#"const patch = "*** Begin Patch\n*** Add File: a.js\n+tools.map(x)\n*** End Patch";
        await tools.apply_patch(patch); const dir = 'tests';
        await tools.exec_command({cmd: `pytest ${dir}`}); await tools.exec_command({"cmd": "git status"});"#;
    let run = Run::of_calls(&[
        ("exec", json!({ "input": script }), "Script running with cell ID 3\nWall time 9 seconds\nOutput:\n"),
        ("wait", json!({ "cell_id": "3" }), "Script completed\nWall time 1 seconds\nOutput:\n1 failed"),
    ]);
    let calls = run.calls();
    let actions: Vec<_> = calls.iter().map(|call| call.action).collect();
    assert_eq!(actions, [Action::Edit, Action::Test, Action::Read, Action::Poll]);
    assert_eq!(calls[1].subject, "pytest tests");
    assert_eq!(run.events.iter().filter(|event| **event == Event::Entry).count(), 2);
    let told: Vec<_> = run.results().into_iter().filter(|result| !result.output.is_empty()).collect();
    assert_eq!((told.len(), &told[0].id), (1, &calls[1].id));
}
