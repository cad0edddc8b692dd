//! Checks that a plan's tasks form a graph: unique ids, needs that exist, and no cycle.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::Task;
use crate::config::ConfigError;
use crate::config::entry::Entry;
use crate::config::error::did_you_mean;

/// A task, with the entries that a later error may point at.
pub struct TaskEntries<'a> {
    pub task: Task,
    pub id: Entry<'a>,
    pub needs: Vec<Entry<'a>>,
}

pub fn check_names(tasks: &[TaskEntries], finished: &HashSet<String>) -> Result<(), ConfigError> {
    // Some file systems ignore case.
    if let Some(second) = tasks.iter().duplicates_by(|entries| entries.task.id.to_lowercase()).next() {
        let message = tr!("two tasks have the id `%{id}`", id = second.task.id);
        let error = ConfigError::new(
            message,
            tr!("give each task its own id; ids that differ only in case are the same"),
        );
        return Err(second.id.locate(error));
    }
    let ids: Vec<&str> = tasks.iter().map(|written| written.task.id.as_str()).collect();
    let known: HashSet<&str> = ids.iter().copied().chain(finished.iter().map(String::as_str)).collect();
    for TaskEntries { task, needs, .. } in tasks {
        for need in needs {
            let name = need.text()?;
            if !known.contains(name) {
                let message = tr!("task `%{id}` needs `%{name}`, which is no task", id = task.id, name);
                let help = did_you_mean(name, &ids)
                    .unwrap_or(tr!("add that task, or take it out of `needs`").into());
                return Err(need.locate(ConfigError::new(message, help)));
            }
        }
    }
    Ok(())
}

pub fn check_for_cycles(tasks: &[TaskEntries]) -> Result<(), ConfigError> {
    let by_id: HashMap<&str, &TaskEntries> =
        tasks.iter().map(|written| (written.task.id.as_str(), written)).collect();
    let edges = tasks
        .iter()
        .flat_map(|TaskEntries { task, .. }| task.needs.iter().map(|need| (task.id.as_str(), need.as_str())));
    let graph = DiGraphMap::<&str, ()>::from_edges(edges);
    let has_cycle = |group: &Vec<&str>| group.len() > 1 || graph.contains_edge(group[0], group[0]);
    let Some(component) = kosaraju_scc(&graph).into_iter().find(has_cycle) else { return Ok(()) };

    // In a strongly connected component every task needs another task of it, so this walk repeats a task.
    let component: HashSet<&str> = component.into_iter().collect();
    let first = tasks.iter().map(|written| written.task.id.as_str()).find(|id| component.contains(id));
    let mut walk = Vec::new();
    let mut seen = HashSet::new();
    for id in std::iter::successors(first, |id| graph.neighbors(id).find(|need| component.contains(need))) {
        walk.push(id);
        if !seen.insert(id) {
            break;
        }
    }
    let cycle = &walk[walk.iter().position(|id| Some(id) == walk.last()).unwrap_or(0)..];
    let written = by_id[cycle[0]];
    let place =
        written.needs.iter().find(|need| need.value.as_str() == Some(cycle[1])).unwrap_or(&written.id);
    let message = tr!("the tasks' needs form a cycle: %{cycle}", cycle = cycle.join(" -> "));
    Err(place.locate(ConfigError::new(message, tr!("take one of these out of `needs`"))))
}
