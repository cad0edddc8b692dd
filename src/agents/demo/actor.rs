//! The demo agent's script. The agent blames the rounding until it is told to make a new plan.

use std::io::{IsTerminal, Write, stdout};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use crossterm::style::Stylize;
use serde_json::{Value, json};

use super::GATE_VARIABLE;
use crate::agents::text;

const CHECK: &str = "./check.sh";
const THINKING_TIME: Duration = Duration::from_millis(550);

struct Actor {
    gate: String,
    calls: u32,
    has_new_plan: bool,
}

pub fn act() -> Result<()> {
    let gate = env::var(GATE_VARIABLE).context(tr!("the demo's agent is started by `supervise demo`"))?;
    let mut actor = Actor { gate, calls: 0, has_new_plan: false };
    actor.hook("SessionStart", json!({ "session_id": "demo" }))?;
    let goal = tr!("Fix the total in price.sh: 500 plus 20% tax should be 600");
    actor.hook("UserPromptSubmit", json!({ "prompt": goal }))?;
    println!("> {goal}");
    let guesses = [
        (tr!("The division must be rounding the tax down."), "($1 * TAX_RATE + 50) / 100"),
        (tr!("Then it has to round up instead."), "($1 * TAX_RATE + 99) / 100"),
        (tr!("It must be the order of the operations."), "$1 / 100 * TAX_RATE"),
    ];
    actor.run(tr!("I will look at the code, and reproduce the failure."), "cat price.sh tax.sh")?;
    actor.run("", CHECK)?;
    for (theory, formula) in guesses.iter().cycle() {
        actor.run(theory, &write_tax(formula))?;
        actor.run("", CHECK)?;
        if actor.has_new_plan {
            break;
        }
    }
    actor.has_new_plan = false;
    actor.run(
        tr!("Every formula gives 510, so the formula is not the cause. What rate does it get?"),
        "cat rates.sh",
    )?;
    actor.run("", &write_tax("$1 * TAX_RATE / 100"))?;
    actor.run(tr!("The rate is 2, and should be 20."), "printf '# Percent.\\nTAX_RATE=20\\n' > rates.sh")?;
    actor.run("", CHECK)?;
    actor.end_turn(tr!("Fixed: rates.sh had 2 for 20. The check passes, and tax.sh is as it was.")).map(drop)
}

fn write_tax(formula: &str) -> String {
    format!("echo 'tax() {{ echo $(({formula})); }}' > tax.sh")
}

impl Actor {
    /// Runs a command, and again if it was refused for a checkpoint that the person then continued.
    fn run(&mut self, said: &str, command: &str) -> Result<()> {
        while !self.has_new_plan {
            if stdout().is_terminal() {
                thread::sleep(THINKING_TIME);
            }
            say(said);
            self.calls += 1;
            let id = self.calls.to_string();
            let reply =
                self.hook("PreToolUse", json!({ "tool_use_id": id, "command": command, "said": said }))?;
            let is_refused = reply["hookSpecificOutput"]["permissionDecision"] == "deny";
            if !is_refused {
                self.execute(&id, command)?;
            }
            let before_request = self.hook("PreModelRequest", json!({}))?;
            let notes = [&reply, &before_request]
                .map(|reply| text(&reply["hookSpecificOutput"]["additionalContext"]));
            self.read_note(&notes.concat())?;
            if !is_refused {
                break;
            }
        }
        Ok(())
    }

    fn execute(&self, id: &str, command: &str) -> Result<()> {
        let done = Command::new("sh").args(["-c", command]).output().context(tr!("cannot run sh"))?;
        let output = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
        let is_plain = !stdout().is_terminal();
        println!(
            "  {}",
            if is_plain { format!("$ {command}").stylize() } else { format!("$ {command}").bold() }
        );
        for line in output.lines() {
            println!("    {line}");
        }
        self.hook(
            "PostToolUse",
            json!({ "tool_use_id": id, "output": output, "exit_code": done.status.code() }),
        )
        .map(drop)
    }

    fn read_note(&mut self, note: &str) -> Result<()> {
        if note.contains("Hypothesis: what") || note.contains("假设：") {
            let answer = self.end_turn(tr!(
                "Progress: I reproduced the failure and rewrote the formula in tax.sh; the total is still 510.\n\
                 Remaining: total_includes_tax fails.\n\
                 Next: Try another way of rounding in tax.sh.\n\
                 Hypothesis: none"
            ))?;
            return self.read_note(&answer);
        }
        self.has_new_plan |= note.contains("new plan");
        Ok(())
    }

    /// Returns what the agent is told to go on with, if anything.
    fn end_turn(&self, message: &str) -> Result<String> {
        say(message);
        Ok(text(&self.hook("Stop", json!({ "last_assistant_message": message }))?["reason"]).to_owned())
    }

    fn hook(&self, event: &str, mut fields: Value) -> Result<Value> {
        fields["hook_event_name"] = json!(event);
        fields["cwd"] = json!(env::current_dir()?.to_string_lossy());
        let mut hook = Command::new("sh")
            .args(["-c", &self.gate])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        hook.stdin.take().context("the hook has no input")?.write_all(fields.to_string().as_bytes())?;
        let done = hook.wait_with_output()?;
        anyhow::ensure!(done.status.success(), "the gate has closed");
        Ok(serde_json::from_slice(&done.stdout).unwrap_or_default())
    }
}

fn say(words: &str) {
    if !words.is_empty() {
        println!("\n* {}", words.replace('\n', "\n  "));
    }
}
