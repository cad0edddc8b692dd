//! Which tasks can start, are at work, or wait for a person. An event costs the same in a plan of any size.

use std::collections::{BTreeSet, HashMap};

use super::graph::Urgency;
use super::{Graph, Outline, TaskStatus};

/// A task is its index in the plan's tasks.
#[derive(Debug, Clone, Default)]
pub struct Queue {
    places: HashMap<String, usize>,
    /// For each task, how many of its needs are not merged yet.
    unmet_needs: Vec<usize>,
    waiting: BTreeSet<usize>,
    ready: BTreeSet<Urgency>,
    pub active: BTreeSet<usize>,
    pub asking: BTreeSet<usize>,
    pub merged: BTreeSet<usize>,
}

impl Queue {
    pub fn new<'a>(tasks: &[Outline], graph: &Graph, status_of: impl Fn(&str) -> &'a TaskStatus) -> Self {
        let mut queue = Self {
            places: tasks.iter().map(|task| task.id.clone()).zip(0..).collect(),
            unmet_needs: (0..tasks.len()).map(|task| graph.needs(task).count()).collect(),
            ..Self::default()
        };
        for task in tasks {
            queue.update(&task.id, status_of(&task.id), graph);
        }
        queue
    }

    /// The tasks that can start, with the critical path first.
    pub fn ready(&self) -> impl Iterator<Item = usize> {
        self.ready.iter().map(|(_, task)| *task)
    }

    /// Call this whenever a task's status may have changed.
    pub fn update(&mut self, id: &str, status: &TaskStatus, graph: &Graph) {
        let Some(&task) = self.places.get(id) else { return };
        let was_merged = self.merged.contains(&task);
        let is_merged = matches!(status, TaskStatus::Merged { .. });
        for (tasks, is_member) in [
            (&mut self.waiting, *status == TaskStatus::Waiting),
            (&mut self.active, *status == TaskStatus::Active),
            (&mut self.asking, matches!(status, TaskStatus::Asking(_))),
            (&mut self.merged, is_merged),
        ] {
            let _ = if is_member { tasks.insert(task) } else { tasks.remove(&task) };
        }
        self.update_readiness(task, graph);
        if is_merged != was_merged {
            for dependant in graph.dependants(task) {
                let unmet = self.unmet_needs[dependant];
                self.unmet_needs[dependant] = if is_merged { unmet - 1 } else { unmet + 1 };
                self.update_readiness(dependant, graph);
            }
        }
    }

    fn update_readiness(&mut self, task: usize, graph: &Graph) {
        if self.unmet_needs[task] == 0 && self.waiting.contains(&task) {
            self.ready.insert(graph.urgency(task));
        } else {
            self.ready.remove(&graph.urgency(task));
        }
    }
}
