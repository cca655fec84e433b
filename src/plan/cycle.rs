//! Refuses plans that could never finish, and prints the circle.

use std::collections::{HashMap, VecDeque};

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use super::Plan;
use crate::diagnostic::{Result, error};

impl Plan<'_> {
    pub(super) fn refuse_cycles(&self) -> Result<()> {
        if let Some(circle) = find(&self.graph) {
            return Err(self.describe_circle("these steps wait for each other in a circle", &circle));
        }
        if self.limits.widths.is_empty() {
            return Ok(());
        }
        // A host holds its place in a `serial` play while it waits. So no path may leave such a
        // play and come back, which is a circle once the play is drawn as a single node.
        let mut first = HashMap::new();
        let mut merge = |node: NodeIndex| {
            self.graph[node]
                .rules
                .seat
                .map_or(node, |seat| *first.entry(self.limits.seats[seat as usize].0).or_insert(node))
        };
        let edges = self.graph.raw_edges().iter().map(|edge| (merge(edge.source()), merge(edge.target())));
        match find(&DiGraph::<(), ()>::from_edges(edges.filter(|(from, to)| from != to))) {
            Some(circle) => Err(self.describe_circle("a `serial` play waits for steps that wait for it", &circle)),
            None => Ok(()),
        }
    }

    fn describe_circle(&self, problem: &str, circle: &[NodeIndex]) -> crate::diagnostic::Error {
        let steps: Vec<_> = circle.iter().filter_map(|node| self.graph[*node].step).collect();
        let names: Vec<_> = steps.iter().chain(steps.first()).map(|step| self.describe(*step)).collect();
        let culprit = steps
            .iter()
            .map(|step| self.task(*step))
            .find(|task| !task.depends_on.is_empty() || !task.needs.is_empty());
        error!("{problem} (a dependency cycle):\n  {}", names.join("\n  -> "))
            .at(&culprit.map(|task| task.place.clone()).unwrap_or_default())
            .hint("a host runs its steps from top to bottom; drop a `depends_on`, or reorder the plays")
    }
}

/// A shortest circle through some node that is on one.
fn find<N>(graph: &DiGraph<N, ()>) -> Option<Vec<NodeIndex>> {
    toposort(graph, None).err()?;
    let start = *kosaraju_scc(graph).iter().find(|component| component.len() > 1)?.iter().min()?;
    let (mut came_from, mut frontier) = (HashMap::new(), VecDeque::from([start]));
    while let Some(node) = frontier.pop_front().filter(|_| !came_from.contains_key(&start)) {
        for next in graph.neighbors(node) {
            came_from.entry(next).or_insert_with(|| {
                frontier.push_back(next);
                node
            });
        }
    }
    let mut circle: Vec<_> =
        std::iter::successors(Some(came_from[&start]), |node| (*node != start).then(|| came_from[node])).collect();
    circle.reverse();
    Some(circle)
}
