//! Distinguishes inline code that only rewrites files from code that tries something out.

use super::launchers::{ResolvedCommand, is_python};
use super::syntax::Command;
use super::word::texts;
use crate::text::is_among;

/// The modules that a rewrite needs. Code that imports another module is probably testing that module.
const TEXT_MODULES: &str = "re os sys io pathlib json textwrap shutil glob fs path node:fs node:path";
const MAX_PATHS: usize = 50;

/// The code in `python -c CODE`, `node -e CODE` or `python - <<EOF`.
pub fn code<'a>(command: &'a Command, resolved: &'a ResolvedCommand) -> Option<&'a str> {
    if !is_python(resolved.program()) && resolved.program() != "node" {
        return None;
    }
    let arguments = texts(resolved.arguments());
    match arguments.iter().position(|flag| is_among(flag, "-c -e --eval")) {
        Some(flag) => arguments.get(flag + 1).copied(),
        None if arguments.first().is_none_or(|first| first.starts_with('-')) => command.input.as_deref(),
        None => None,
    }
}

pub fn only_rewrites_files(code: &str) -> bool {
    if !code.contains("write") {
        return false;
    }
    let code = without_long_strings(code);
    let import = pattern!(concat!(
        r#"(?m)\brequire\(['"]([^'"]+)|^import .* from ['"]([^'"]+)"#,
        r"|(?:^|; *)from ([A-Za-z0-9_.]+) import|(?:^|; *)import ([A-Za-z0-9_., ]+)",
    ));
    let handles_only_text = import.captures_iter(&code).all(|found| {
        let (_, [modules]) = found.extract();
        let mut modules = modules.split(',').filter_map(|module| module.trim().split(['.', ' ']).next());
        modules.all(|module| is_among(module, TEXT_MODULES))
    });
    handles_only_text && !code.contains("os.system(") && write_call().is_match(&code)
}

pub fn writes_files(code: &str) -> bool {
    write_call().is_match(&without_long_strings(code))
}

/// The files that a rewrite names, directly or through a variable that is set once.
pub fn written_paths(code: &str) -> Vec<String> {
    let code = without_long_strings(code);
    let assignment = pattern!(
        r#"(?m)(?:^|[ ;])([A-Za-z0-9_]+) *= *(?:(?:(?:pathlib\.)?Path\()?(['"][^'"\n]+['"])\)? *(?:;|$))?"#
    );
    let assignments: Vec<_> = assignment.captures_iter(&code).collect();
    let value_of = |name: &str| {
        let values: Vec<_> = assignments.iter().filter(|found| &found[1] == name).take(2).collect();
        let [only] = values[..] else { return None };
        only.get(2).map(|value| value.as_str())
    };
    let calls = write_call().captures_iter(&code).take(MAX_PATHS);
    calls
        .filter_map(|found| {
            let target = found.iter().skip(1).flatten().next()?.as_str();
            let quoted = if target.starts_with(['\'', '"']) { target } else { value_of(target)? };
            Some(quoted.trim_matches(['\'', '"']).to_owned())
        })
        .collect()
}

fn write_call() -> &'static regex::Regex {
    pattern!(concat!(
        r#"open\( *(?:('[^'\n]+'|"[^"\n]+"|[A-Za-z0-9_]+)|[^,\n]+) *, *(?:mode *= *)?['"][wa][bt+]?['"]"#,
        r#"|(?:Path\(('[^'\n]+'|"[^"\n]+"|[A-Za-z0-9_]+)\)|([A-Za-z0-9_]+))?\.write_(?:text|bytes)\("#,
        r#"|(?:write|append)FileSync\( *(?:('[^'\n]+'|"[^"\n]+"|[A-Za-z0-9_]+) *,)?"#,
    ))
}

/// Drops triple-quoted strings, which are the text that a rewrite inserts. Code in such text does not run.
fn without_long_strings(code: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r#"(?s)""".*?"""|'''.*?'''"#).replace_all(code, "''")
}
