//! `supervise report`.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::console::print_text;
use super::error::Hinted;
use super::print;
use super::select::RunChoice;
use crate::config::Dirs;
use crate::facts::ExitCode;
use crate::plan::{self, StoredPlan};
use crate::report::{Origin, brief, markdown, page, print_message, trace};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: RunChoice,
    /// Also write an HTML page with the outcome, the diffs, the decisions and the timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the run as OpenTelemetry spans, in OTLP/JSON; with `-`, print only the spans
    #[arg(long, value_name = "FILE")]
    otlp: Option<PathBuf>,
    /// Print Markdown, as for a CI job's summary
    #[arg(long)]
    markdown: bool,
}

pub fn report(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    let prints_trace = arguments.otlp.as_deref() == Some(Path::new("-"));
    if prints_trace && arguments.markdown {
        let hint = tr!("give the trace a file, as in `--otlp trace.json`");
        bail!(Hinted::new(tr!("`--otlp -` and `--markdown` would both write to stdout"), hint));
    }
    if let Some(plan) = arguments.choice.plan(dirs)? {
        return report_plan(&plan, arguments);
    }
    let run = arguments.choice.latest(dirs)?;
    if let Some(path) = &arguments.html {
        write_private(path, &page(&run)?)?;
    }
    if let Some(path) = &arguments.otlp {
        let origin = Origin::from_env()
            .map_err(|error| Hinted::new(error.to_string(), tr!("correct that variable, or unset it")))?;
        let trace = trace(&run, &origin)?;
        if prints_trace {
            return print(trace);
        }
        write_private(path, &format!("{trace}\n"))?;
    }
    if arguments.markdown { print(markdown(&run)) } else { print_text(&brief(&run)) }
}

fn report_plan(plan: &StoredPlan, arguments: &Arguments) -> Result<ExitCode> {
    if arguments.otlp.is_some() {
        let hint = tr!("`supervise show %{plan} --json` names each task's runs", plan = plan.dir.id);
        bail!(Hinted::new(tr!("a trace is of one run, and this is a plan"), hint));
    }
    if let Some(path) = &arguments.html {
        write_private(path, &plan::report::page(plan))?;
    }
    if arguments.markdown {
        print(plan::report::markdown(plan))
    } else {
        print_text(&plan::report::details(plan))
    }
}

/// A report holds source code or commands, so a new file is as private as the journal.
fn write_private(path: &Path, content: &str) -> Result<()> {
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(content.as_bytes()))
        .with_context(|| tr!("cannot write %{path}", path = path.display()))?;
    print_message(&tr!("supervise: wrote %{path}", path = path.display()));
    Ok(())
}
