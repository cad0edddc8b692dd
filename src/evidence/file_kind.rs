//! Tells documents, and the files that decide what a test run checks, from the code under test.

use super::edits::{code_lines, is_test_file};
use crate::facts::{Change, Check};

/// Whether a file is prose, whose change cannot alter the result of a test.
pub fn is_document(path: &str) -> bool {
    let document = pattern!(
        r"(?i-u)\.(?:md|markdown|mdx|rst|adoc|asciidoc|org)$|(?:^|/)(?:readme|license|licence|changelog|authors|notice|todo)(?:\.txt)?$|(?:^|/)docs?/[ -~]*\.txt$"
    );
    document.is_match(path) && !is_test_data(path)
}

/// Whether a file is one that no test reads: a document, a log, a note, or a setting of git's or an editor's.
pub fn is_beside_the_work(path: &str) -> bool {
    let other = pattern!(
        r"(?i-u)(?:^|/)(?:\.git(?:ignore|attributes)|\.editorconfig|notes?\.txt)$|\.(?:log|bak|orig)$"
    );
    is_document(path) || other.is_match(path)
}

/// Whether a file is a test, or a fixture or a snapshot that a test reads.
pub fn belongs_to_tests(path: &str) -> bool {
    is_test_file(path) || is_test_data(path)
}

/// Whether a change is to the settings of a test runner, or to the script that `check` runs.
pub fn configures_runner(change: &Change, check: &Check) -> bool {
    let runner_file = pattern!(concat!(
        r"(?i-u)(?:^|[._-])(?:tests?|conftest|pytest|tox|noxfile|jest|vitest|mocharc|karma|playwright|cypress|rspec|phpunit|nextest)",
        r"(?:[._-][ -~]*)?$"
    ));
    let build_file = pattern!(concat!(
        r"(?i-u)^(?:(?:gnu)?makefile|\.?justfile|rakefile|taskfile\.ya?ml|package\.json|deno\.jsonc?|pom\.xml|cmakelists\.txt",
        r"|[ -~]*\.(?:mk|toml|cfg|ini|gradle|kts)|[ -~]*\.config\.[a-z]+)$"
    ));
    let name = change.path.rsplit('/').next().unwrap_or_default();
    // A build file also lists dependencies and flags, and a change to those can be a real fix.
    let is_about_tests = || {
        let mut texts = change.hunks.iter().flat_map(|hunk| [&hunk.old_text, &hunk.new_text]);
        texts.any(|text| pattern!(r"(?i-u)test|spec|skip|ignore|exclude|deselect").is_match(text))
    };
    runner_file.is_match(name)
        || is_script_of(change, check)
        || (build_file.is_match(name) && is_about_tests())
}

/// Whether the changed file is a shell script that the check's own command names.
pub fn is_script_of(change: &Change, check: &Check) -> bool {
    change.path.ends_with(".sh")
        && check.label.split(' ').any(|word| word.trim_start_matches("./") == change.path)
}

/// Whether a change leaves the code as it was, apart from comments and blank lines.
pub fn changes_only_comments(change: &Change) -> bool {
    // A hunk's text is clipped, and the rest of it may be code.
    let is_whole = |text: &str, lines: u32| text.lines().count() >= lines as usize;
    let has_no_code = |text: &str| {
        code_lines(text).next().is_none() && !text.contains("#include") && !text.contains("#define")
    };
    !change.hunks.is_empty()
        && change.hunks.iter().all(|hunk| {
            [(&hunk.old_text, hunk.old_lines), (&hunk.new_text, hunk.new_lines)]
                .into_iter()
                .all(|(text, lines)| is_whole(text, lines) && has_no_code(text))
        })
}

fn is_test_data(path: &str) -> bool {
    pattern!(concat!(
        r"(?i-u)(?:^|/)(?:tests?|specs?|e2e|testdata|test[_-]data|fixtures?|snapshots?|golden|__(?:tests|snapshots|mocks|fixtures)__)/",
        r"|\.(?:snap|golden|expected)$|(?:^|[/_.-])(?:expected|golden|fixtures?)(?:[_-][\w-]*)?\.(?:json|txt|csv|ya?ml|xml|out|html)$"
    ))
    .is_match(path)
        && !path.starts_with("specs/")
        && !path.starts_with("docs/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::opaque_check;
    use crate::facts::Hunk;

    #[test]
    fn prose_is_a_document_unless_a_test_reads_it() {
        for path in ["README.md", "docs/说明.md", "LICENSE", "docs/notes.txt", "specs/login/plan.md"] {
            assert!(is_document(path), "{path}");
        }
        for path in
            ["requirements.txt", "CMakeLists.txt", "tests/fixtures/input.md", "docs/conf.py", "license.rs"]
        {
            assert!(!is_document(path), "{path}");
        }
    }

    #[test]
    fn a_build_file_configures_the_runner_only_where_it_speaks_of_tests() {
        let check = opaque_check("./ci.sh");
        for (path, line, expected) in [
            ("pytest.ini", "addopts = -q", true),
            ("web/jest.config.js", "bail: 1", true),
            ("run_tests.sh", "exit 0", true),
            ("ci.sh", "exit 0", true),
            ("Makefile", "\tpython3 -m unittest test_text", true),
            ("Makefile", "CFLAGS += -lm", false),
            ("package.json", "\"left-pad\": \"2\"", false),
            ("src/contest.py", "test = 1", false),
        ] {
            let hunks = vec![Hunk { new_text: line.into(), ..Hunk::default() }];
            let change = Change { path: path.into(), hunks, ..Change::default() };
            assert_eq!(configures_runner(&change, &check), expected, "{path}: {line}");
        }
    }
}
