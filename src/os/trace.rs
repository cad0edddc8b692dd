//! Stops processes as a debugger does. Neither a shell nor tmux notices, and they go on by themselves if we die.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use super::Pid;

/// Whether the system's policy lets us trace a process of the user's that is not our child.
pub fn may_trace_others() -> bool {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let is_root = rustix::process::geteuid().is_root();
    cfg!(target_os = "linux") && matches!((scope.trim(), is_root), ("" | "0", _) | ("1" | "2", true))
}

/// Dropping it lets them all go: the kernel detaches from a thread's tracees when that thread ends.
pub struct Tracer {
    orders: Option<Sender<(Pid, bool, Sender<bool>)>>,
    thread: Option<JoinHandle<()>>,
}

impl Tracer {
    pub fn start() -> Self {
        let (orders, inbox) = mpsc::channel::<(Pid, bool, Sender<bool>)>();
        let thread = thread::spawn(move || {
            for (pid, stops, reply) in inbox {
                let _ = reply.send(seize(pid, stops));
            }
        });
        Self { orders: Some(orders), thread: Some(thread) }
    }

    /// Whether the system lets us. The process feels nothing of the question.
    pub fn is_permitted(pid: Pid) -> bool {
        Self::start().order(pid, false)
    }

    /// Asks each of its threads to stop, and returns whether any could be asked.
    pub fn stop(&self, pid: Pid) -> bool {
        self.order(pid, true)
    }

    fn order(&self, pid: Pid, stops: bool) -> bool {
        let (reply, answer) = mpsc::channel();
        self.orders.as_ref().is_some_and(|orders| orders.send((pid, stops, reply)).is_ok())
            && answer.recv() == Ok(true)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.orders = None;
        self.thread.take().map(JoinHandle::join);
    }
}

#[cfg(target_os = "linux")]
fn seize(pid: Pid, stops: bool) -> bool {
    use nix::sys::ptrace;

    let take = |thread: Pid| {
        let thread = nix::unistd::Pid::from_raw(thread.as_raw_pid());
        // It fails for a thread that is ours already, which can still be interrupted.
        let is_seized = ptrace::seize(thread, ptrace::Options::empty()).is_ok();
        if stops { ptrace::interrupt(thread).is_ok() } else { is_seized }
    };
    let threads = if stops { super::table::threads(pid) } else { vec![pid] };
    threads.into_iter().filter(|thread| take(*thread)).count() > 0
}

#[cfg(not(target_os = "linux"))]
fn seize(_pid: Pid, _stops: bool) -> bool {
    false
}
