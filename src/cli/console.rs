//! A command's result on stdout, and its questions on stderr.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;

use crate::facts::ExitCode;
use crate::report::{print_message, width_of_terminal, wrapped};
use crate::text::plain_text;

/// Writes a command's result.
pub fn print(text: impl std::fmt::Display) -> Result<ExitCode> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Writes a result that is for a person to read. A terminal gets it wrapped.
pub fn print_text(text: &str) -> Result<ExitCode> {
    print(wrapped(&plain_text(text), width_of_terminal(io::stdout())))
}

pub fn print_json(json: &serde_json::Value) -> Result<ExitCode> {
    print(format_args!("{json:#}"))
}

/// `None` when there is nobody to ask.
pub fn ask(question: &str) -> Option<bool> {
    read_answer(&format!("{question} [y/N] ")).map(|answer| is_yes(&answer))
}

/// Like [`ask`], but Enter says yes.
pub fn ask_to_go_on(question: &str) -> Option<bool> {
    // Without a line end, the person has pressed Ctrl-D.
    read_answer(&format!("{question} [Y/n] ")).map(|answer| answer == "\n" || is_yes(&answer))
}

/// `None` when there is nobody to ask, or the answer is empty.
pub fn ask_for_text(question: &str) -> Option<String> {
    let answer = read_answer(&tr!("%{question} [Enter for none] ", question))?;
    Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty())
}

fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes" | "是")
}

fn read_answer(prompt: &str) -> Option<String> {
    if !has_person() {
        return None;
    }
    write!(io::stderr(), "{prompt}").ok()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).ok().map(|_| answer)
}

/// The index of the line that the person picks. `None` when there is nobody to ask, or they pick none.
pub fn choose(question: &str, lines: &[String]) -> Option<usize> {
    if !has_person() {
        return None;
    }
    for (index, line) in lines.iter().enumerate() {
        print_message(&format!("{:>3}) {line}", index + 1));
    }
    let keys = if lines.len() == 1 { "Enter".to_owned() } else { format!("1-{}", lines.len()) };
    loop {
        let answer = read_answer(&tr!("%{question} [%{keys}, or q] ", question, keys));
        // Without a line end, the person has pressed Ctrl-D.
        let answer = answer.filter(|answer| !answer.is_empty() && answer.trim() != "q")?;
        let number =
            if answer.trim().is_empty() && lines.len() == 1 { Ok(1) } else { answer.trim().parse::<usize>() };
        if let Some(number) = number.ok().filter(|number| (1..=lines.len()).contains(number)) {
            return Some(number - 1);
        }
    }
}

fn has_person() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}
