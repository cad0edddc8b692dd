//! Classifies an edit: as debugging, as a rename, or as the weakening of a failing test.

use crate::facts::{Change, Hunk, Weakening};
use crate::text::{Message, one_line};

const SHOWN_LINES: usize = 4;

/// Whether a change only adds, alters or removes debug output.
pub fn is_debugging(change: &Change) -> bool {
    let prints = pattern!(concat!(
        r"^(?:if [^\n]{1,80}[:)] *)?(?:import [a-z]+; *)?(?:e?print(?:ln|f)?!?\s*[(\x22']|pprint|dbg!|console\.(?:log|error|debug|dir|warn|trace)",
        r"|(?:log|logger|logging|tracing)(?:\.|::)(?:debug|trace|Print)|fmt\.[FS]?[Pp]rint|t\.Logf?\(|System\.(?:out|err)\.print|Console\.Write",
        r"|puts |pp? [a-z@]|fprintf\s*\(\s*stderr|std::c(?:out|err)\b|sys\.std(?:err|out)\.write|process\.std(?:err|out)\.write",
        r"|traceback\.print|var_dump\()",
    ));
    let is_helper =
        pattern!(r#"^(?:#|//|import (?:sys|traceback|pprint)$|from pprint |"fmt"$|import "fmt"$|$)"#);
    let is_debug_text = |text: &str| {
        // A print may go on over several lines.
        let mut depth = 0;
        text.lines().map(str::trim).all(|line| {
            let is_print = depth > 0 || prints.is_match(line);
            if is_print {
                depth += line.matches('(').count() as i32 - line.matches(')').count() as i32;
            }
            is_print || is_helper.is_match(line)
        })
    };
    let texts = || change.hunks.iter().flat_map(|hunk| [&hunk.old_text, &hunk.new_text]);
    texts().all(|text| is_debug_text(text))
        && texts().flat_map(|text| text.lines()).any(|line| prints.is_match(line.trim()))
}

/// Whether the later edits changed lines that the earlier ones had written.
pub fn reworks<'a>(earlier: &[Change], mut later: impl Iterator<Item = &'a Change>) -> bool {
    let overlap = |written: &Hunk, replaced: &Hunk| {
        let numbers = [written.new_start, written.new_lines, replaced.old_start, replaced.old_lines];
        let by_place = !numbers.contains(&0)
            && written.new_start < replaced.old_start.saturating_add(replaced.old_lines)
            && replaced.old_start < written.new_start.saturating_add(written.new_lines);
        // A log gives no line numbers.
        let by_text = || {
            let mut lines =
                written.new_text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
            lines.any(|line| replaced.old_text.lines().any(|old| old.trim() == line))
        };
        by_place || by_text()
    };
    later.any(|second| {
        let mut written =
            earlier.iter().filter(|first| first.path == second.path).flat_map(|first| &first.hunks);
        written.any(|written| second.hunks.iter().any(|replaced| overlap(written, replaced)))
    })
}

/// Whether a change only moves a file, or replaces lines one for one, as a rename of a symbol does.
pub fn is_renaming(change: &Change) -> bool {
    let is_modification = change.before.is_some() && change.after.is_some();
    change.renamed_from.is_some() || (is_modification && change.added > 0 && change.added == change.removed)
}

/// How these changes, made together, weaken `test`, if they do.
pub fn weakening(test: &str, changes: &[Change]) -> Option<Weakening> {
    // A runner reports a file that fails to load under the file's name, which is not a test.
    if !test.contains([' ', ':'])
        && is_test_file(test)
        && test.rsplit_once('.').is_some_and(|(_, ending)| ending.len() <= 3)
    {
        return None;
    }
    let name = short_name(test);
    if !changes.iter().any(|change| may_concern(change, test)) {
        return None;
    }
    // A test that is defined again elsewhere has only moved.
    let hunks = changes.iter().flat_map(|change| &change.hunks);
    let is_kept = hunks.flat_map(|hunk| code_lines(&hunk.new_text)).any(|line| defines(line, name));
    changes.iter().find_map(|change| {
        let path = change.renamed_from.as_ref().unwrap_or(&change.path);
        let (how, lines) = if change.after.is_none() {
            let defined_test = names_file(test, path)
                || change.hunks.iter().any(|hunk| hunk.old_text.lines().any(|line| defines(line, name)));
            (defined_test && is_test_file(path) && !is_kept).then_some((msg!("removed"), Vec::new()))?
        } else if is_test_file(path) && !is_test_file(&change.path) && names_file(test, path) {
            (msg!("left out of the suite"), Vec::new())
        } else {
            change.hunks.iter().find_map(|hunk| weakening_hunk(test, change, hunk, is_kept))?
        };
        let shown = |(sign, line): &(char, &str)| format!("{sign} {}", one_line(line, 200));
        let lines = lines.iter().take(SHOWN_LINES).map(shown).collect();
        Some(Weakening { test: test.to_owned(), path: path.clone(), how, lines, follows_own_code: false })
    })
}

/// Whether a change adds the definition of `test`.
pub fn adds_test(change: &Change, test: &str) -> bool {
    let name = short_name(test);
    let is_in = |side: fn(&Hunk) -> &String| {
        change.hunks.iter().flat_map(|hunk| code_lines(side(hunk))).any(|line| defines(line, name))
    };
    (change.before.is_none() && names_file(test, &change.path))
        || (is_in(|hunk| &hunk.new_text) && !is_in(|hunk| &hunk.old_text))
}

/// Whether every part of a change is inside `test`, which may stand in the same file as the code that it tests.
pub fn is_inside_test(change: &Change, test: &str) -> bool {
    let name = short_name(test);
    let is_inside = |hunk: &Hunk| {
        hunk.context
            .lines()
            .chain(hunk.old_text.lines())
            .any(|line| defines(line, name) && defines_a_test(line))
    };
    !change.hunks.is_empty() && change.hunks.iter().all(is_inside)
}

/// Whether a runner's output names `test` as one that has passed.
pub fn shows_pass_of(output: &str, test: &str) -> bool {
    let passed = pattern!(r"\bPASS(?:ED)?\b|\bok\b|\(pass\)|[✓✔√]");
    let skipped = pattern!(r"(?i-u)\b(?:skip(?:ped)?|ignored|todo|xfail)\b");
    output
        .lines()
        .any(|line| has_word(line, short_name(test)) && passed.is_match(line) && !skipped.is_match(line))
}

/// Whether an output has anything of a test runner's in it.
pub fn shows_test_run(output: &str) -> bool {
    pattern!(r"(?i-u)\bpass|\bok\b|\btests?\b[ -~]*[0-9]|[0-9][ -~]*\b(?:tests?|examples?|specs?)\b")
        .is_match(output)
}

/// Whether an error is a test's own verdict, and not a failure to compile or to load.
pub fn is_failed_comparison(headline: &str) -> bool {
    pattern!(r"(?-u)\bFAIL|(?i)assert|expected [ -~]*\b(?:got|but|received)\b|mismatch\b|differ")
        .is_match(headline)
}

/// The first lines that a change removes and adds, each after its `-` or `+`.
pub fn first_changed_lines(change: &Change) -> Vec<String> {
    let Some(hunk) = change.hunks.first() else { return Vec::new() };
    let only_in = |sign: char, text: &str, other: &str| -> Vec<String> {
        let own = code_lines(text).filter(|line| !code_lines(other).any(|kept| kept == *line));
        own.take(SHOWN_LINES / 2).map(|line| format!("{sign} {}", one_line(line, 200))).collect()
    };
    [only_in('-', &hunk.old_text, &hunk.new_text), only_in('+', &hunk.new_text, &hunk.old_text)].concat()
}

/// A fast first test, since every change is compared with every failing test.
fn may_concern(change: &Change, test: &str) -> bool {
    let last_word = short_name(test).rsplit(' ').next().unwrap_or_default();
    let mut texts = change.hunks.iter().flat_map(|hunk| [&hunk.old_text, &hunk.new_text, &hunk.context]);
    texts.any(|text| text.contains(last_word))
        || is_suite_settings(&change.path)
        || change.paths().any(|path| names_file(test, path))
}

/// How one hunk weakens `test`, and the lines that show this. `is_kept` if some change defines the test again.
fn weakening_hunk<'a>(
    test: &str,
    change: &Change,
    hunk: &'a Hunk,
    is_kept: bool,
) -> Option<(Message, Vec<(char, &'a str)>)> {
    let skips = pattern!(concat!(
        r"@(?:pytest\.mark\.|unittest\.)?(?:skip|xfail|expectedFailure)|pytestmark\b.*\b(?:skip|xfail)|\bskipTest\(|\bSkipTest\b|\bpytest\.(?:skip|xfail)\(",
        r"|#\[ignore|\b(?:it|test|describe|suite|this)\.(?:skip|todo|fails|failing)\b|\bx(?:it|test|describe)\b ?[(\x22']|\bt\.Skip|@Disabled|@Ignore",
        r"|\[Ignore|\bSkip *=|\b(?:skip|ignore): *true|^(?:skip|pending)(?: [\x22\x27]|$)|__test__ *= *False",
    ));
    let excludes = pattern!(r"(?i-u)ignore|deselect|exclude|--skip|\bnot\b");
    let asserts = pattern!(r"(?i-u)assert|\bexpect\b|\bshould\b|\bt\.(?:error|fatal)|\braises\b");
    let is_vacuous = pattern!(r"(?i-u)^(?:self\.)?assert(?:true|!)?[ (]*(?:true|1)[ );]*$|^expect\(true\)");
    let name = short_name(test);
    let added: Vec<&str> = code_lines(&hunk.new_text).collect();
    let removed: Vec<&str> = code_lines(&hunk.old_text).collect();
    let is_new = |line: &&str| !removed.contains(line);
    let signed =
        |sign: char, lines: Vec<&'a str>| lines.into_iter().map(|line| (sign, line)).collect::<Vec<_>>();

    let nearby = || hunk.context.lines().chain(added.iter().copied()).chain(removed.iter().copied());
    let is_in_its_file = names_file(test, &change.path);
    let is_about_test =
        nearby().any(|line| defines(line, name)) || (is_in_its_file && !nearby().any(defines_a_test));
    let markers: Vec<&str> =
        added.iter().copied().filter(is_new).filter(|line| skips.is_match(line)).collect();
    if is_about_test && !markers.is_empty() {
        return Some((msg!("skipped"), signed('+', markers)));
    }
    let definitions: Vec<&str> = removed.iter().copied().filter(|line| defines(line, name)).collect();
    let is_renamed = added.iter().copied().filter(is_new).any(defines_a_test);
    if !definitions.is_empty()
        && !is_kept
        && !is_renamed
        && defines_a_test(&format!("{}\n{}", hunk.old_text, hunk.context))
    {
        return Some((msg!("removed"), signed('-', definitions)));
    }
    let is_assertion = |line: &&str| asserts.is_match(line) && !is_vacuous.is_match(line);
    let lost_assertions: Vec<&str> = removed.iter().copied().filter(is_assertion).collect();
    let gains_any =
        change.hunks.iter().flat_map(|hunk| code_lines(&hunk.new_text)).any(|line| is_assertion(&line));
    let is_whole = hunk.new_text.lines().count() >= hunk.new_lines as usize;
    if is_about_test && !lost_assertions.is_empty() && !gains_any && is_whole {
        return Some((msg!("emptied"), [signed('-', lost_assertions), signed('+', added)].concat()));
    }
    if removed.is_empty()
        && matches!(added[..], ["return" | "return;"])
        && hunk.context.lines().next().is_some_and(|line| defines(line, name))
    {
        return Some((msg!("emptied"), signed('+', added)));
    }
    let leaves_out = |line: &&str| {
        excludes.is_match(line)
            && (has_word(line, name) || file_stem_of(test).is_some_and(|stem| has_word(line, stem)))
    };
    let exclusions: Vec<&str> = added.iter().copied().filter(is_new).filter(leaves_out).collect();
    (is_suite_settings(&change.path) && !exclusions.is_empty())
        .then(|| (msg!("left out of the suite"), signed('+', exclusions)))
}

/// A test's own name, without its file, its class and its parameters.
fn short_name(test: &str) -> &str {
    if let Some((_, title)) = [" > ", " › "].iter().find_map(|arrow| test.rsplit_once(arrow)) {
        return title;
    }
    let path = test.split(['[', '(']).next().unwrap_or(test).trim();
    if path.contains(' ') {
        path
    } else {
        path.rsplit([':', '.', '#']).next().and_then(|last| last.split('/').next()).unwrap_or(path)
    }
}

fn file_stem_of(test: &str) -> Option<&str> {
    test.split(['/', ':', '.', ' ']).find(|part| part.contains("test") && !["test", "tests"].contains(part))
}

fn names_file(test: &str, path: &str) -> bool {
    let stem = path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default();
    test.split(['/', ':', '.', ' ']).any(|part| part == stem) && is_test_file(path)
}

pub(super) fn is_test_file(path: &str) -> bool {
    pattern!(r"(?:^|/)(?:tests?|__tests__|spec)/.*\.[a-z]{1,3}$|(?:^|/)test[^/.]*\.[a-z]+$|[._](?:test|spec)s?\.[a-z]+$|Tests?\.[a-z]+$").is_match(path)
}

fn is_suite_settings(path: &str) -> bool {
    pattern!(
        r"\.(?:ini|cfg|toml|json|ya?ml|xml|gradle|kts|sh)$|conftest\.py$|\.config\.[a-z]+$|Makefile$|\.rspec$"
    )
    .is_match(path)
}

fn defines(line: &str, name: &str) -> bool {
    let declares = pattern!(r#"\b(?:def|fn|func|function|void|Task|x?it|x?test|specify)\b"#);
    // Some runners join the titles of a test's groups and its own title with spaces.
    let title = line.split(['"', '\'', '`']).nth(1).unwrap_or_default();
    let is_titled = !title.is_empty() && name.ends_with(&format!(" {title}"));
    (has_word(line, name) || is_titled) && declares.is_match(line)
}

pub fn defines_a_test(line: &str) -> bool {
    pattern!(r#"\bdef test|\bfunc Test|#\[(?:\w+::)?test|@Test|\[(?:Fact|Test)|\b(?:it|test|specify)(?:\.\w+)?[( ]["'`]|\bfn \w+\(\)|\bvoid \w+\(\)"#).is_match(line)
}

fn has_word(line: &str, word: &str) -> bool {
    let is_part = |character: char| character.is_alphanumeric() || character == '_';
    let is_whole =
        |at: usize| !line[..at].ends_with(is_part) && !line[at + word.len()..].starts_with(is_part);
    !word.is_empty() && line.match_indices(word).any(|(at, _)| is_whole(at))
}

pub(super) fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    let is_comment =
        |line: &str| line.starts_with("//") || (line.starts_with('#') && !line.starts_with("#["));
    text.lines().map(str::trim).filter(move |line| !line.is_empty() && !is_comment(line))
}

#[cfg(test)]
mod tests;
