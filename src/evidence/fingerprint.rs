//! Identifies a failure by the parts that stay the same when the failure happens again.
//!
//! Fingerprints are stored in journals. Changing a rule here makes a resumed run see its open failures as
//! new, once.

use std::borrow::Cow;

use regex::Captures;

use crate::facts::check::is_source_file;
use crate::text::{is_among, push_words, short_hash};

/// The fingerprint of a set of errors, whatever their order. `context` is hashed unchanged.
pub fn fingerprint(tests: &[String], errors: &[Vec<String>], context: &str) -> String {
    let mut parts: Vec<String> = errors.iter().map(|error| stable_error(error)).collect();
    parts.extend(tests.iter().map(|test| without_locations(test).into_owned()));
    parts.sort_unstable();
    short_hash(parts.iter().map(String::as_str).chain([context]))
}

/// Whether a line compares values. Such a value counts even if it looks like a time or an id.
pub fn is_comparison(line: &str) -> bool {
    pattern!(r"(?i-u)assert|expected|received|actual|left:|right:|got|want| == | !==? ").is_match(line)
}

fn stable_error(lines: &[String]) -> String {
    // The values of a comparison may follow on later lines, as a diff.
    let mut has_comparison = false;
    let mut stable = String::new();
    for line in lines {
        has_comparison = has_comparison || is_comparison(line);
        let line = without_locations(line);
        let line = without_measurements(&line, has_comparison);
        push_words(&mut stable, &line);
    }
    stable
}

/// Drops temporary paths, line numbers, addresses and generated ids, which are noise even in an assertion.
fn without_locations(line: &str) -> Cow<'_, str> {
    if !line.contains(|c: char| c.is_ascii_digit() || c == '/') {
        return Cow::Borrowed(line);
    }
    let place = pattern!(concat!(
        r#"(?<temporary>(?:/private)?(?:/var)?(?-u:\B)/(?:tmp|folders|dev/shm)/[^ '"`:,()\[\]<>]+"#,
        r#"|(?:/private)?/var/(?:tmp|folders)/[^ '"`:,()\[\]<>]+)(?::[0-9]+)*(?:\([0-9]+,[0-9]+\))?"#,
        r"|(?<extension>\.[a-z]{1,6}|<anonymous>|\[eval\]|\[stdin\])(?:(?::[0-9]+)+|\([0-9]+,[0-9]+\)|:\[[0-9]+,[0-9]+\])",
        r"|(?-u:\b(?:line [0-9]+|0x[0-9a-fA-F]{9,}|object at 0x[0-9a-fA-F]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        r"|(?:localhost|127\.0\.0\.1):[3-6][0-9]{4}|(?:Mock [ -~]{0,80})?id='[0-9]{9,}))",
    ));
    place.replace_all(line, |found: &Captures| {
        if let Some(path) = found.name("temporary") {
            return format!("<tmp>/{}", chosen_name(path.as_str()));
        }
        match found.name("extension").map(|extension| extension.as_str()) {
            Some(extension) if has_line_numbers(extension) => extension.to_owned(),
            Some(_) => found[0].to_owned(),
            None => "#".to_owned(),
        }
    })
}

/// Whether a number after this extension is a line number, as in `calc.py:80` but not in `example.com:80`.
fn has_line_numbers(extension: &str) -> bool {
    let others = ".h .hpp .pyi .pyx .json .toml .yaml .yml .css .html .md .swift .scala .ex .kts";
    !extension.starts_with('.') || is_source_file(extension) || is_among(extension, others)
}

/// A temporary file's name, if a person chose the name. A whole project may be under `/tmp`.
fn chosen_name(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    // Generated names are random, and seldom have the extension of a source file.
    let is_data = name.contains('.') && !name.contains(|c: char| c.is_ascii_digit());
    if !name.contains("tmp") && (is_source_file(name) || is_data) { name } else { "" }
}

/// Drops pids and seeds, and also times and durations unless they are what a test compares.
fn without_measurements(line: &str, is_comparison: bool) -> Cow<'_, str> {
    if !line.contains(|c: char| c.is_ascii_digit()) {
        return Cow::Borrowed(line);
    }
    let measure = pattern!(concat!(
        r"(?i-u)\b(?:pid|process|thread|goroutine|seed|node)[ :=#]+[0-9]+|==[0-9]+==",
        r"|\b[0-9]+ +(?:segmentation fault|aborted|killed)",
        r"|\b(?:after|took|elapsed:?) [0-9.]+ ?(?:ms|s|seconds)\b",
        r"|(?<value>\b[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9]{2}[0-9:_.,]+Z?|\b[0-9]{2}:[0-9]{2}:[0-9]{2}[0-9.,]*",
        r"|\b(?:[0-9]+m ?)?[0-9]+(?:\.[0-9]+)? ?(?:[num]?s|secs?|seconds?|minutes?)\b|\b1[0-9]{9}(?:[0-9]{3})?\b)",
    ));
    measure.replace_all(line, |found: &Captures| {
        if is_comparison && found.name("value").is_some() { found[0].to_owned() } else { "#".to_owned() }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(error: &str) -> String {
        fingerprint(&[], &[error.lines().map(str::to_owned).collect()], "")
    }

    #[test]
    fn noise_is_ignored() {
        for (first, second) in [
            ("src/a.rs:5:17: bad", "src/a.rs:160:9: bad"),
            ("a.ts(1,14): bad", "a.ts(12,3): bad"),
            ("File \"a.py\", line 6", "File \"a.py\", line 17"),
            ("assert <A at 0x7f3a2c1d9e50> is None", "assert <A at 0x7f99aa000010> is None"),
            ("assert '/tmp/pytest-of-me/pytest-1/t0/a.txt'", "assert '/tmp/pytest-of-me/pytest-22/t0/a.txt'"),
            ("no /tmp/tmpab_c.json", "no /tmp/tmpzzzq.json"),
            ("no /private/var/folders/x1/T/.tmpAbC", "no /private/var/folders/x1/T/.tmpXyZ"),
            ("no /var/tmp/build-a", "no /var/tmp/build-b"),
            ("died in 0.52s, pid 12, seed=99", "died in 1m 3s, pid 4077, seed=5"),
            ("expected a reply after 503ms", "expected a reply after 511ms"),
            ("2026-01-02T03:04:05.678Z down", "2026-02-03T13:14:15.001Z down"),
            ("refused 127.0.0.1:41234", "refused 127.0.0.1:50001"),
            ("no job a1b29dfd-a553-4a1a-9c64-ad967230fa29", "no job 70e3ddcd-0ed8-4236-899c-8a4c11ca58c2"),
        ] {
            assert_eq!(of(first), of(second), "{first}");
        }
    }

    #[test]
    fn values_and_names_are_not() {
        for (first, second) in [
            ("assert -1 == 5", "assert 6 == 5"),
            ("assert 0xff == 0x10", "assert 0xfe == 0x10"),
            ("expected '5s' to be '3s'", "expected '4s' to be '3s'"),
            ("Expected:\n+ 2026-01-02 03:00:00", "Expected:\n+ 2026-01-02 04:00:00"),
            ("assert 'example.com:80'", "assert 'example.com:81'"),
            ("no /tmp/project/a.py", "no /tmp/project/b.py"),
            ("no src/tmp/a", "no src/tmp/b"),
            ("a.py:1: bad", "b.py:1: bad"),
        ] {
            assert_ne!(of(first), of(second), "{first}");
        }
    }

    #[test]
    fn the_order_of_errors_is_ignored_but_not_their_number() {
        let of = |errors: &[&str]| {
            fingerprint(&[], &errors.iter().map(|&error| vec![error.to_owned()]).collect::<Vec<_>>(), "")
        };
        assert_eq!(of(&["a", "b"]), of(&["b", "a"]));
        assert_ne!(of(&["a", "a"]), of(&["a"]));
        assert_ne!(short_hash(["ab", "c"]), short_hash(["a", "bc"]));
    }
}
