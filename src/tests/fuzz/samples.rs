//! Our fixtures, and the ways to mutate them.

use std::fs;
use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::{Value, json};

/// What parsers get wrong: characters that nest or quote, edges of numbers, and characters of every width.
const FRAGMENTS: &[&str] = &[
    "\n",
    "\r",
    " ",
    "\t",
    "\0",
    "\\",
    "\"",
    "'",
    "`",
    "$(",
    "${",
    "$((",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "{1..",
    "<<E",
    "\nE\n",
    "<<<",
    ">",
    ">>",
    "|",
    "&",
    "&&",
    ";",
    "#",
    "*",
    "-",
    "--",
    "=",
    ":",
    "::",
    " - ",
    ", ",
    ".",
    "..",
    "/",
    "~",
    "é",
    "漢",
    "🦀",
    "\u{10ffff}",
    "\u{feff}",
    "\u{202e}",
    "\x1b[",
    "\x1b]",
    "\\ud83d",
    "0",
    "-1",
    "4294967295",
    "18446744073709551615",
    "1e999",
    "NaN",
    "API_KEY=",
    "password: \"",
    "*** Add File: ",
    "*** Move to: ",
    "@@",
    "--- a",
    "+++ b",
];

pub const COMMANDS: &[&str] = &[
    "cd src && timeout 60 env A=1 uv run pytest -k 'a or b' tests/test_a.py::T 2>&1 | tail -n 5",
    "cat > d/a.py <<'E'\ndef test_a():\n    assert 1\nE\npython3 d/a.py; mv d e; rm -rf e/*.py",
    "sed -i -e '1,/x/s/a\\/b/c/g' -e '$a text' a.py b.py && git stash && npx jest -t x; git stash pop",
    "python3 - <<'E'\np = 'a.py'\nold = '''x\\u00e9'''\ns = open(p).read()\nopen(p, 'w').write(s.replace(old, \"y\" + old))\nE",
    "apply_patch <<'E'\n*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-1\n+2\n*** End Patch\nE",
    "git -C d apply <<E\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-1\n+2\nE\ngit commit -am \"$(echo x)\"; git restore .",
    "bash -lc 'for f in {1..3} $(ls); do echo \"$f\" | tee -a log >/dev/null & done; wait' || [[ -f a ]]",
    "set -eo pipefail; pnpm --filter web test -- --run; cargo +nightly test -p a b -- --exact | head -20",
    "until grep -q done log; do sleep 1; done; case $x in a*) cp -t d a b;; esac; find . -exec rm {} \\;",
];

pub fn fixtures(patterns: &[&str]) -> Vec<String> {
    let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    let paths =
        patterns.iter().flat_map(|pattern| glob::glob(&format!("{root}/tests/fixtures/{pattern}")).unwrap());
    paths.map(|path| fs::read_to_string(path.unwrap()).unwrap()).collect()
}

pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

pub fn any_output(rng: &mut Rng) -> &'static str {
    static OUTPUTS: LazyLock<Vec<String>> = LazyLock::new(|| fixtures(&["runners/*/*.txt"]));
    pick::<String>(rng, &OUTPUTS)
}

fn mutated_bytes(rng: &mut Rng, text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..6) {
        let start = rng.usize(..=bytes.len());
        let longest = *pick(rng, &[0, 2, 20, 200]);
        let span = start..bytes.len().min(start + rng.usize(..=longest));
        let new = match rng.u8(..12) {
            0 => vec![rng.u8(..)],
            1 | 2 => Vec::new(),
            3 => bytes[span.clone()].repeat(rng.usize(2..100)),
            4 => pick(rng, FRAGMENTS).repeat(rng.usize(2..300)).into(),
            5 => bytes[rng.usize(..=start)..].iter().take(80).copied().collect(),
            6 => {
                bytes.truncate(start);
                continue;
            }
            _ => pick(rng, FRAGMENTS).as_bytes().into(),
        };
        bytes.splice(span, new);
    }
    bytes
}

pub fn mutated_text(rng: &mut Rng, text: &str) -> String {
    String::from_utf8_lossy(&mutated_bytes(rng, text)).into_owned()
}

/// Changes about one value in `rarity`.
fn mutate_value(rng: &mut Rng, value: &mut Value, rarity: u32) {
    let is_chosen = rng.u32(..rarity) == 0;
    match value {
        _ if is_chosen && rng.u8(..4) == 0 => {
            *value = pick(
                rng,
                &[json!(null), json!(""), json!([]), json!({}), json!(true), json!([[0]]), json!(7)],
            )
            .clone();
        }
        Value::String(text) if is_chosen => *text = mutated_text(rng, text),
        Value::Number(_) if rng.u32(..rarity) < 4 => {
            let edges =
                [json!(0), json!(-1), json!(u32::MAX), json!(i64::MAX), json!(u64::MAX), json!(1e300)];
            *value = pick(rng, &edges).clone();
        }
        Value::Array(items) => {
            if is_chosen && !items.is_empty() {
                let item = pick(rng, items).clone();
                items.insert(rng.usize(..items.len()), item);
            }
            for item in items {
                mutate_value(rng, item, rarity);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let is_swapped = field.is_string() && rng.u8(..3) == 0;
                match key.as_str() {
                    "command" | "cmd" if is_swapped => *field = (*pick(rng, COMMANDS)).into(),
                    "output" | "stdout" | "aggregated_output" if is_swapped => {
                        *field = any_output(rng).into();
                    }
                    _ => {}
                }
                mutate_value(rng, field, rarity);
            }
        }
        _ => {}
    }
}

/// Most mutations of bytes only make a line invalid, so values and rows are mutated too.
pub fn mutated_log(rng: &mut Rng, log: &str) -> Vec<u8> {
    let is_document = log.starts_with("{\n");
    let mut rows: Vec<&str> = if is_document { vec![log] } else { log.lines().collect() };
    for _ in 0..if is_document { 0 } else { rng.usize(..4) } {
        let (from, to) = (rng.usize(..rows.len()), rng.usize(..rows.len()));
        if rng.bool() { rows.swap(from, to) } else { rows[to] = rows[from] }
    }
    let rarity = *pick(rng, &[10, 40, 200]);
    let mutated = rows.into_iter().map(|row| match serde_json::from_str(row) {
        Ok(mut value) => {
            mutate_value(rng, &mut value, rarity);
            format!("{value}\n")
        }
        Err(_) if rng.u32(..rarity) < 2 => mutated_text(rng, row) + "\n",
        Err(_) => format!("{row}\n"),
    });
    let log: String = mutated.collect();
    if rng.u8(..4) == 0 { mutated_bytes(rng, &log) } else { log.into() }
}
