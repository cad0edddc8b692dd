//! Types to an attached agent through the tmux pane that it runs in.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::keyboard::Unsent;
use crate::agents::Environment;
use crate::host::console::Keystroke;
use crate::os::{self, Pid, Tree};

/// tmux limits the length of a command.
const BYTES_PER_COMMAND: usize = 256;

pub struct Pane {
    socket: OsString,
    id: OsString,
    agent: Pid,
}

impl Pane {
    /// `None` unless the pane is the agent's own terminal. tmux's variables do not prove that, since they are inherited.
    pub fn of(agent: Pid, environment: &Environment) -> Option<Self> {
        let socket = environment.get("TMUX")?.to_str()?.rsplitn(3, ',').last()?.into();
        let pane = Self { socket, id: environment.get("TMUX_PANE")?.to_owned(), agent };
        (os::descriptor(agent, 0)? == Path::new(&pane.show("#{pane_tty}")?)).then_some(pane)
    }

    fn show(&self, format: &str) -> Option<String> {
        let shown = self.tmux(&["display-message", "-p"]).arg(format).output().ok()?;
        Some(String::from_utf8_lossy(&shown.stdout).trim().to_owned())
    }

    /// A shell, an editor that the agent has opened, or another pane would run our text as commands.
    fn reaches_only_the_agent(&self) -> bool {
        let terminal = os::descriptor(self.agent, 0);
        os::is_in_foreground(self.agent)
            && Tree::under(self.agent).members().into_iter().all(|child| os::descriptor(child, 0) != terminal)
            && self.show("#{pane_synchronized}").as_deref() != Some("1")
    }

    pub fn press(&self, keystroke: &Keystroke) -> Result<(), Unsent> {
        let type_bytes = |bytes: &[u8]| {
            let keys = bytes.iter().map(|byte| format!("{byte:x}"));
            self.tmux(&["send-keys", "-H"]).args(keys).status().is_ok_and(|status| status.success())
        };
        // A pane that is scrolled back would treat keys as tmux commands.
        if !self.reaches_only_the_agent() || self.tmux(&["copy-mode", "-q"]).status().is_err() {
            return Err(Unsent::Obstructed);
        }
        let is_sent = match keystroke {
            Keystroke::Escape => type_bytes(b"\x1b"),
            Keystroke::Typed(text) => text.as_bytes().chunks(BYTES_PER_COMMAND).all(type_bytes),
            Keystroke::Pasted(text) => self.paste(text).is_some(),
        };
        if is_sent { Ok(()) } else { Err(Unsent::Failed) }
    }

    fn paste(&self, text: &str) -> Option<()> {
        let buffer = format!("supervise-{}", std::process::id());
        let mut pasting =
            self.tmux(&["load-buffer", "-b", &buffer, "-", ";", "paste-buffer", "-d", "-p", "-b", &buffer]);
        let mut tmux = pasting.stdin(Stdio::piped()).spawn().ok()?;
        let written = tmux.stdin.take()?.write_all(crate::text::plain_text(text).as_bytes());
        (tmux.wait().ok()?.success() && written.is_ok()).then_some(())
    }

    fn tmux(&self, arguments: &[&str]) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.arg("-S").arg(&self.socket).args(arguments).arg("-t").arg(&self.id);
        tmux.stdin(Stdio::null()).stderr(Stdio::null());
        tmux
    }
}
