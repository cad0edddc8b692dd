//! Runs a plan's agents on other machines.
//!
//! The *head* is the machine of the scheduler. It starts `supervise` on a *worker* through `ssh` or `srun`, and the
//! two talk over that command's stdin and stdout. A run's host on the worker outlives this *link*, so the head can
//! connect again and go on where its copy of the journal ends.

mod following;
mod link;
mod placement;
mod pool;
pub mod protocol;
mod slurm;
mod transfer;
pub mod worker;

pub use self::following::{Follower, Returned, RunOwner};
pub use self::link::{Greeting, Link};
pub use self::placement::{Placement, recall};
pub use self::pool::{Lease, NoWorker, Pool, Prepared, Request};
