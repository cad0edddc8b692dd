//! The agent's terminal: a PTY and its emulator, shown to any number of dashboards.
//!
//! The agent never waits for a dashboard. A dashboard that falls behind gets fewer frames, and ends on the same screen.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc as sync};
use std::time::Duration;

use anyhow::{Context, Result};
use pty_process::{OwnedReadPty, OwnedWritePty, Pts};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::link::LinkEvent;
use super::protocol::{FromViewer, ToViewer, line};
use super::supervisor::Event;
use crate::terminal::{Capabilities, Emulator, Size, View, encode_escape, encode_paste};

const FRAME_INTERVAL: Duration = Duration::from_millis(12);
/// Nobody can read very fast output, so after this many bytes in one frame, the next frame comes later.
const FLOOD_BYTES: usize = 32 << 10;
const FLOOD_FRAME_INTERVAL: Duration = Duration::from_millis(50);
/// Limits the memory for an agent that queries its terminal and reads no replies.
const MAX_UNSENT_REPLY_BYTES: usize = 1 << 20;
const VIEWER_BACKLOG: usize = 16;
/// How long the output of an agent that has exited may take to arrive.
const DRAIN_TIME: Duration = Duration::from_millis(50);
const LAST_LINES: usize = 40;

/// Something to send to the agent as if a person had.
#[derive(Debug, Clone)]
pub enum Keystroke {
    Escape,
    Typed(String),
    Pasted(String),
}

enum Command {
    Join { id: u64, outbox: mpsc::Sender<ToViewer>, size: Size, capabilities: Capabilities },
    FromViewer(u64, FromViewer),
    Leave(u64),
    Press(Keystroke),
    JournalGrew,
    Suspended,
    Alert(Option<String>),
    LastOutput(sync::Sender<String>),
}

/// A handle that any thread may use. In the foreground there is no terminal of ours behind it.
#[derive(Clone)]
pub struct Console {
    commands: mpsc::UnboundedSender<Command>,
    prompt: Arc<PromptSigns>,
}

/// A line editor turns bracketed paste on while it reads a line, and off while the agent works.
#[derive(Default)]
struct PromptSigns {
    takes_paste: AtomicBool,
    has_taken_paste: AtomicBool,
}

struct Viewer {
    id: u64,
    outbox: mpsc::Sender<ToViewer>,
    view: View,
    has_new_entries: bool,
    /// The alert that this viewer was last sent.
    alert: Option<String>,
}

struct Terminal {
    emulator: Option<Emulator>,
    prompt: Arc<PromptSigns>,
    output: Option<OwnedReadPty>,
    input: Option<OwnedWritePty>,
    unsent: VecDeque<u8>,
    viewers: Vec<Viewer>,
    alert: Option<String>,
    is_stale: bool,
    bytes_since_frame: usize,
    next_frame: Instant,
    events: sync::Sender<Event>,
}

impl Console {
    /// Returns the agent's side of the PTY too.
    pub fn start(
        screen: Option<(Size, Capabilities)>,
        events: sync::Sender<Event>,
    ) -> Result<(Self, Option<Pts>)> {
        let opened = screen.map(|_| pty_process::open()).transpose();
        let (pty, pts) = opened.context(tr!("cannot open a terminal for the agent"))?.unzip();
        let (output, input) = pty.map(pty_process::Pty::into_split).unzip();
        let prompt = Arc::new(PromptSigns::default());
        let mut terminal = Terminal {
            prompt: prompt.clone(),
            emulator: screen.map(|(size, capabilities)| Emulator::new(size, capabilities)),
            output,
            input,
            unsent: VecDeque::new(),
            viewers: Vec::new(),
            alert: None,
            is_stale: false,
            bytes_since_frame: 0,
            next_frame: Instant::now(),
            events,
        };
        if let Some((size, _)) = screen {
            terminal.resize(size);
        }
        let (commands, inbox) = mpsc::unbounded_channel();
        tokio::spawn(terminal.run(inbox));
        Ok((Self { commands, prompt }, pts))
    }

    pub fn press(&self, keystroke: Keystroke) {
        self.send(Command::Press(keystroke));
    }

    /// Whether the agent has left its prompt, so that a command of the agent could read what we type.
    pub fn is_prompt_closed(&self) -> bool {
        self.prompt.has_taken_paste.load(Ordering::Relaxed)
            && !self.prompt.takes_paste.load(Ordering::Relaxed)
    }

    /// Call this before another agent starts, since that agent may never turn bracketed paste on.
    pub fn forget_prompt(&self) {
        self.prompt.has_taken_paste.store(false, Ordering::Relaxed);
    }

    pub fn announce_journal(&self) {
        self.send(Command::JournalGrew);
    }

    pub fn announce_suspension(&self) {
        self.send(Command::Suspended);
    }

    /// Shows a problem that cannot be journaled on every dashboard. `None` removes the alert.
    pub fn alert(&self, alert: Option<String>) {
        self.send(Command::Alert(alert));
    }

    /// The end of what the agent left on its screen. This call blocks.
    pub fn last_output(&self) -> String {
        let (reply, text) = sync::channel();
        self.send(Command::LastOutput(reply));
        text.recv().unwrap_or_default()
    }

    /// Serves one dashboard until it leaves.
    pub async fn show(
        &self,
        stream: BufReader<UnixStream>,
        size: Size,
        capabilities: Capabilities,
    ) -> Result<()> {
        let id = fastrand::u64(..);
        let (outbox, mut pending) = mpsc::channel(VIEWER_BACKLOG);
        self.send(Command::Join { id, outbox, size, capabilities });
        let (reader, mut writer) = tokio::io::split(stream);
        let receive = async {
            let mut lines = BufReader::new(reader).lines();
            while let Some(message) = lines.next_line().await? {
                self.send(Command::FromViewer(id, serde_json::from_str(&message)?));
            }
            Ok(())
        };
        let send = async {
            while let Some(message) = pending.recv().await {
                writer.write_all(&line(&message)).await?;
            }
            Ok(())
        };
        let outcome = tokio::select! { outcome = receive => outcome, outcome = send => outcome };
        self.send(Command::Leave(id));
        outcome
    }

    fn send(&self, command: Command) {
        // The terminal's task ends only with the host.
        let _ = self.commands.send(command);
    }
}

impl Terminal {
    async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let sync_deadline =
                self.emulator.as_ref().and_then(Emulator::sync_deadline).map(Instant::from_std);
            let (unsent, _) = self.unsent.as_slices();
            tokio::select! {
                command = commands.recv() => match command {
                    Some(Command::LastOutput(reply)) => drop(reply.send(self.last_output(&mut buffer).await)),
                    Some(command) => self.on_command(command),
                    None => return,
                },
                Some(read) = async { Some(self.output.as_mut()?.read(&mut buffer).await) } => match read {
                    Ok(length @ 1..) => self.feed(&buffer[..length]),
                    _ => self.output = None,
                },
                Some(written) = async { Some(self.input.as_mut()?.write(unsent).await) }, if !unsent.is_empty() => {
                    self.unsent.drain(..written.unwrap_or(self.unsent.len()));
                }
                () = sleep_until(sync_deadline.unwrap_or(self.next_frame)), if sync_deadline.is_some() => {
                    if let Some(emulator) = &mut self.emulator {
                        emulator.end_sync();
                    }
                    self.feed(&[]);
                }
                () = sleep_until(self.next_frame), if self.is_stale => {}
            }
            if self.is_stale && Instant::now() >= self.next_frame {
                self.update_viewers();
            }
        }
    }

    fn feed(&mut self, output: &[u8]) {
        let Some(emulator) = &mut self.emulator else { return };
        let took_paste = emulator.modes().bracketed_paste;
        emulator.feed(output);
        let takes_paste = emulator.modes().bracketed_paste;
        self.prompt.takes_paste.store(takes_paste, Ordering::Relaxed);
        self.prompt.has_taken_paste.fetch_or(takes_paste && !took_paste, Ordering::Relaxed);
        self.bytes_since_frame += output.len();
        let replies = emulator.take_replies();
        if self.unsent.len() < MAX_UNSENT_REPLY_BYTES {
            self.unsent.extend(replies);
        }
        for request in emulator.take_passthrough() {
            self.send_to_viewers(|| ToViewer::Passthrough(request.clone()));
        }
        self.is_stale = true;
    }

    fn on_command(&mut self, command: Command) {
        match command {
            Command::Join { id, outbox, size, capabilities } => {
                self.viewers.push(Viewer {
                    id,
                    outbox,
                    view: View::default(),
                    has_new_entries: true,
                    alert: None,
                });
                if let Some(emulator) = &mut self.emulator {
                    emulator.set_capabilities(capabilities);
                }
                self.resize(size);
                self.report(Event::Viewers(self.viewers.len()));
                self.report(Event::Link(LinkEvent::ViewerReturned));
            }
            Command::Leave(id) => {
                self.viewers.retain(|viewer| viewer.id != id);
                self.report(Event::Viewers(self.viewers.len()));
            }
            Command::FromViewer(_, FromViewer::Input(bytes)) => {
                // The echo of a key must not wait for the next frame.
                self.next_frame = Instant::now();
                return self.type_bytes(bytes);
            }
            Command::FromViewer(_, FromViewer::Resize(size)) => self.resize(size),
            Command::FromViewer(_, FromViewer::Resume) => self.report(Event::Link(LinkEvent::ViewerReturned)),
            Command::FromViewer(id, FromViewer::Scroll(lines)) => {
                self.views(id).for_each(|view| view.scroll(lines));
            }
            Command::FromViewer(id, FromViewer::ScrollToBottom) => {
                self.views(id).for_each(View::scroll_to_bottom);
            }
            Command::Press(keystroke) => {
                let modes = self.emulator.as_ref().map(Emulator::modes).unwrap_or_default();
                self.type_bytes(match keystroke {
                    Keystroke::Escape => encode_escape(modes),
                    Keystroke::Typed(text) => text.into_bytes(),
                    Keystroke::Pasted(text) => encode_paste(&text, modes),
                });
            }
            Command::JournalGrew => self.viewers.iter_mut().for_each(|viewer| viewer.has_new_entries = true),
            Command::Suspended => self.send_to_viewers(|| ToViewer::Suspended),
            Command::Alert(alert) => self.alert = alert,
            Command::LastOutput(_) => {}
        }
        self.is_stale = true;
    }

    fn type_bytes(&mut self, bytes: Vec<u8>) {
        if self.input.is_some() {
            self.unsent.extend(bytes);
        }
    }

    fn views(&mut self, id: u64) -> impl Iterator<Item = &mut View> {
        self.viewers.iter_mut().filter(move |viewer| viewer.id == id).map(|viewer| &mut viewer.view)
    }

    fn resize(&mut self, size: Size) {
        if let (Some(emulator), Some(input)) = (&mut self.emulator, &self.input) {
            emulator.resize(size);
            let Size { rows, columns } = emulator.size();
            // This fails only once the agent has ended.
            let _ = input.resize(pty_process::Size::new(rows, columns));
        }
    }

    fn update_viewers(&mut self) {
        self.is_stale = false;
        let is_flooded = mem::take(&mut self.bytes_since_frame) > FLOOD_BYTES;
        self.next_frame = Instant::now() + if is_flooded { FLOOD_FRAME_INTERVAL } else { FRAME_INTERVAL };
        for viewer in &mut self.viewers {
            // A frame holds only the changes since the last frame, so every frame that is made must be sent.
            let Ok(permits) = viewer.outbox.try_reserve_many(3) else {
                self.is_stale = true;
                continue;
            };
            let frame = self.emulator.as_mut().and_then(|emulator| emulator.frame(&mut viewer.view));
            let news = mem::take(&mut viewer.has_new_entries).then_some(ToViewer::JournalGrew);
            let alert = (viewer.alert != self.alert).then(|| ToViewer::Alert(self.alert.clone()));
            viewer.alert.clone_from(&self.alert);
            for (message, permit) in
                [frame.map(ToViewer::Frame), news, alert].into_iter().flatten().zip(permits)
            {
                permit.send(message);
            }
        }
    }

    fn send_to_viewers(&self, message: impl Fn() -> ToViewer) {
        for viewer in &self.viewers {
            let _ = viewer.outbox.try_send(message());
        }
    }

    fn report(&self, event: Event) {
        let _ = self.events.send(event);
    }

    async fn last_output(&mut self, buffer: &mut [u8]) -> String {
        let drain = async {
            while let Some(Ok(length @ 1..)) = async { Some(self.output.as_mut()?.read(buffer).await) }.await
            {
                self.feed(&buffer[..length]);
            }
        };
        let _ = timeout(DRAIN_TIME, drain).await;
        let Some(emulator) = &mut self.emulator else { return String::new() };
        emulator.end_sync();
        // A full-screen interface would have vanished from the user's terminal too.
        if emulator.modes().is_alternate_screen() { String::new() } else { emulator.text(LAST_LINES) }
    }
}
