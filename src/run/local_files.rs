//! Keeps the steps that build a local file apart from those that read it.
//!
//! A `local-exec` runs once for each host, so one host's step may still be rewriting a file when
//! another host has gone on to send it.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::plan::{Plan, Rendered, Step, Work, overlap};
use crate::schedule::StepId;

#[derive(Default)]
pub(super) struct LocalFiles {
    being_built: HashMap<StepId, Vec<PathBuf>>,
    /// A file that fits in memory has been read by the time that its step starts.
    being_sent: HashMap<StepId, Vec<PathBuf>>,
}

fn products(plan: &Plan, step: Step) -> Vec<PathBuf> {
    let mut products = plan.declared_products(step);
    products.extend(plan.named_products(step).into_iter().map(|(_, path)| path));
    products.dedup();
    products
}

fn is_in_use(paths: &[PathBuf], by: &HashMap<StepId, Vec<PathBuf>>) -> bool {
    by.values().flatten().any(|used| paths.iter().any(|path| overlap(path, used)))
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
        let mut read = std::iter::once(step.task).chain(plan.plays[step.play].play().foreseen(step.task));
        read.any(|task| is_in_use(&plan.sources(Step { task, ..step }), &self.being_built))
    }

    pub fn start(&mut self, plan: &Plan, id: StepId, step: Step, rendered: &Rendered) {
        match &rendered.work {
            Work::Delivery(delivery) if plan.has_builders(step) && !delivery.is_in_memory() => {
                self.being_sent.insert(id, plan.sources(step));
            }
            Work::Command(..) if rendered.is_local => {
                let products = products(plan, step);
                if !products.is_empty() {
                    self.being_built.insert(id, products);
                }
            }
            _ => {}
        }
    }

    pub fn end(&mut self, id: StepId) {
        self.being_built.remove(&id);
        self.being_sent.remove(&id);
    }
}
