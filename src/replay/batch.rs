//! Replays many logs at once, and passes on the results in the logs' order.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use anyhow::Result;

/// Each worker holds a log's state in memory.
const MAX_WORKERS: usize = 8;

/// Runs `work` for each log on another thread, and `take` on this one. Stops at the first error from `take`.
pub fn for_each_log<T: Send>(
    logs: &[PathBuf],
    work: impl Fn(&Path) -> T + Sync,
    mut take: impl FnMut(&Path, T) -> Result<()>,
) -> Result<()> {
    let workers = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS).min(logs.len());
    let begun = &AtomicUsize::new(0);
    let work = &work;
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, workers) {
            scope.spawn(move || {
                let indices = std::iter::repeat_with(|| begun.fetch_add(1, Ordering::Relaxed));
                let mut own = indices.map_while(|index| Some((index, logs.get(index)?)));
                own.try_for_each(|(index, log)| sender.send((index, work(log))).ok())
            });
        }
        let mut early = BTreeMap::new();
        let mut taken = 0;
        for (index, result) in results {
            early.insert(index, result);
            while let Some(result) = early.remove(&taken) {
                take(&logs[taken], result)?;
                taken += 1;
            }
        }
        Ok(())
    })
}
