//! The shape of a plan: its order, its critical path and its drawing. A task is its index in the file.

use std::cmp::Reverse;
use std::collections::HashMap;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;

use super::Outline;

/// The time assumed for a task with no estimate, in milliseconds.
const DEFAULT_ESTIMATE: u64 = 5 * 60_000;
/// A wider drawing is too hard to read.
const MAX_LANES: usize = 8;

/// A sort key, which ends with the task: the task with the longest chain ahead of it goes first.
pub type Urgency = (Reverse<u64>, usize);

#[derive(Debug, Clone, Default)]
pub struct Graph {
    /// From each task to the tasks that need it.
    edges: DiGraphMap<usize, ()>,
    /// Sorted by depth, so that each task comes after those that it needs, and then by position in the file.
    pub order: Vec<usize>,
    /// For each task, the estimated time of the longest chain that starts with it.
    remaining: Vec<u64>,
}

impl Graph {
    /// The file was checked, so there is no cycle. A need that is not in `tasks` is already merged.
    pub fn of(tasks: &[Outline]) -> Self {
        let places: HashMap<&String, usize> = tasks.iter().map(|task| &task.id).zip(0..).collect();
        let mut edges = DiGraphMap::new();
        for (place, task) in tasks.iter().enumerate() {
            edges.add_node(place);
            edges.extend(task.needs.iter().filter_map(|need| Some((*places.get(need)?, place))));
        }
        let mut order = toposort(&edges, None).unwrap_or_default();
        let (mut depth, mut remaining) = (vec![0; tasks.len()], vec![0; tasks.len()]);
        for &task in &order {
            depth[task] =
                edges.neighbors_directed(task, Incoming).map(|need| depth[need] + 1).max().unwrap_or(0);
        }
        for &task in order.iter().rev() {
            let after =
                edges.neighbors_directed(task, Outgoing).map(|next| remaining[next]).max().unwrap_or(0);
            remaining[task] = after + tasks[task].estimate.unwrap_or(DEFAULT_ESTIMATE).max(1);
        }
        order.sort_by_key(|&task| (depth[task], task));
        Self { edges, order, remaining }
    }

    pub fn needs(&self, task: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(task, Incoming)
    }

    pub fn dependants(&self, task: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(task, Outgoing)
    }

    pub fn urgency(&self, task: usize) -> Urgency {
        (Reverse(self.remaining[task]), task)
    }

    pub fn critical_path(&self) -> Vec<usize> {
        let first = (0..self.remaining.len()).min_by_key(|&task| self.urgency(task));
        std::iter::successors(first, |&task| self.dependants(task).min_by_key(|&next| self.urgency(next)))
            .collect()
    }

    /// One row for each task in `order`, all equally wide, with `mark` as the task's symbol.
    ///
    /// As in `git log --graph`, a lane is a vertical line from a task down to the last task that needs it. A
    /// task takes a lane that ends at it, or else a free lane, and a horizontal line joins it to its needs.
    /// If the lanes run out, the rows hold only the marks.
    pub fn drawing(&self, mark: impl Fn(usize) -> char) -> Vec<String> {
        let mut unmet: Vec<usize> =
            (0..self.remaining.len()).map(|task| self.dependants(task).count()).collect();
        let mut lanes: [Option<usize>; MAX_LANES] = [None; MAX_LANES];
        let mut rows = Vec::new();
        for &task in &self.order {
            let is_input = lanes.map(|lane| lane.is_some_and(|need| self.edges.contains_edge(need, task)));
            for need in self.needs(task) {
                unmet[need] -= 1;
            }
            let ends = |lane: usize| is_input[lane] && lanes[lane].is_some_and(|need| unmet[need] == 0);
            let Some(own) =
                (0..MAX_LANES).find(|&lane| ends(lane)).or_else(|| lanes.iter().position(Option::is_none))
            else {
                return self.order.iter().map(|&task| mark(task).to_string()).collect();
            };
            let joined = || (0..MAX_LANES).filter(|&lane| is_input[lane] || lane == own);
            let (left, right) = (joined().min().unwrap_or(own), joined().max().unwrap_or(own));
            let gap = |lane: usize| if (left..right).contains(&lane) { '─' } else { ' ' };
            let cell = |lane: usize| match lanes[lane] {
                _ if lane == own => mark(task),
                None => gap(lane),
                Some(_) if !is_input[lane] => '│',
                Some(_) if ends(lane) && lane == right => '╯',
                Some(_) if ends(lane) => '┴',
                Some(_) if lane == left => '├',
                Some(_) if lane == right => '┤',
                Some(_) => '┼',
            };
            let row: String = (0..MAX_LANES).flat_map(|lane| [cell(lane), gap(lane)]).collect();
            rows.push(row.trim_end().to_owned());
            lanes = std::array::from_fn(|lane| if ends(lane) { None } else { lanes[lane] });
            lanes[own] = (unmet[task] > 0).then_some(task);
        }
        let width = rows.iter().map(|row| row.chars().count()).max().unwrap_or(0);
        rows.into_iter().map(|row| format!("{row:width$}")).collect()
    }
}
