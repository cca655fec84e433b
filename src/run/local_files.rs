//! Keeps the steps that build a local file apart from those that read it.
//!
//! A `local-exec` runs once for each host, so one host's step may still be rewriting a file when
//! another host has gone on to send it.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::action::{Work, overlap};
use crate::plan::{Plan, Rendered, Step};
use crate::schedule::NodeId;

type PathsByStep = HashMap<NodeId, Vec<PathBuf>>;

#[derive(Default)]
pub struct LocalFiles {
    being_built: PathsByStep,
    /// A file that fits in memory has been read by the time that its step starts.
    being_sent: PathsByStep,
}

impl LocalFiles {
    pub fn must_wait(&self, plan: &Plan, step: Step) -> bool {
        if !self.being_sent.is_empty() && is_in_use(&products(plan, step), &self.being_sent) {
            return true;
        }
        if self.being_built.is_empty() {
            return false;
        }
        // Deciding on a task reads the sources of the later ones that it looks ahead to.
        let mut readers = std::iter::once(step.task).chain(plan.play(step).foreseen(step.task));
        readers.any(|task| is_in_use(&plan.sources(step.with_task(task)), &self.being_built))
    }

    pub fn start(&mut self, plan: &Plan, id: NodeId, step: Step, rendered: &Rendered) {
        if let Work::Delivery(delivery) = &rendered.work {
            if !delivery.is_in_memory() && plan.has_builders(step) {
                self.being_sent.insert(id, plan.sources(step));
            }
        } else if rendered.is_local {
            let products = products(plan, step);
            if !products.is_empty() {
                self.being_built.insert(id, products);
            }
        }
    }

    pub fn end(&mut self, id: NodeId) {
        self.being_built.remove(&id);
        self.being_sent.remove(&id);
    }
}

fn products(plan: &Plan, step: Step) -> Vec<PathBuf> {
    let mut products = plan.declared_products(step);
    products.extend(plan.named_products(step).into_iter().map(|(_, path)| path));
    products.dedup();
    products
}

fn is_in_use(paths: &[PathBuf], by: &PathsByStep) -> bool {
    let mut used = by.values().flatten();
    used.any(|used| paths.iter().any(|path| overlap(path, used)))
}
