//! Draws a plan with one node for each task, however many hosts it has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use clap::ValueEnum;
use petgraph::Direction::Incoming;
use petgraph::graph::NodeIndex;

use crate::plan::Plan;
use crate::text::fold_names;

const LONGEST_HOST_LIST: usize = 80;

#[derive(Clone, Copy, ValueEnum)]
pub enum Notation {
    Dot,
    Mermaid,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    play: usize,
    task: usize,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "t{}_{}", self.play, self.task)
    }
}

#[derive(Default)]
struct Outline<'a> {
    /// By play, the hosts of each task.
    plays: BTreeMap<usize, BTreeMap<Task, Vec<&'a str>>>,
    /// The second waits for the first.
    edges: BTreeSet<(Task, Task)>,
}

fn outline<'a>(plan: &'a Plan) -> Outline<'a> {
    let graph = &plan.graph;
    let task_of = |node: NodeIndex| {
        graph[node].step_to_run().map(|step| Task {
            play: step.play,
            task: step.task,
        })
    };
    // A joining node stands for the tasks behind it.
    let tasks_at = |node: NodeIndex| match task_of(node) {
        Some(task) => BTreeSet::from([task]),
        None => graph
            .neighbors_directed(node, Incoming)
            .filter_map(task_of)
            .collect(),
    };
    let mut outline = Outline::default();
    let mut known = HashMap::new();
    for node in graph.node_indices() {
        let Some(task) = task_of(node) else { continue };
        let hosts = outline
            .plays
            .entry(task.play)
            .or_default()
            .entry(task)
            .or_default();
        hosts.push(&plan.host(plan.step(node)).name);
        for before in graph.neighbors_directed(node, Incoming) {
            for awaited in known
                .entry(before)
                .or_insert_with(|| tasks_at(before))
                .iter()
            {
                outline.edges.insert((*awaited, task));
            }
        }
    }
    outline
}

pub fn draw(plan: &Plan, notation: Notation) -> String {
    match notation {
        Notation::Dot => dot(plan, &outline(plan)),
        Notation::Mermaid => mermaid(plan, &outline(plan)),
    }
}

fn label(plan: &Plan, task: Task, hosts: &[&str]) -> String {
    let hosts: String = fold_names(hosts).chars().take(LONGEST_HOST_LIST).collect();
    format!(
        "{}\n{hosts}",
        plan.plays[task.play].play().tasks[task.task].name
    )
}

fn dot(plan: &Plan, outline: &Outline) -> String {
    let escape = |text: &str| {
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    };
    let mut drawn = String::from("digraph landfall {\n  node [shape=box];\n");
    for (play, tasks) in &outline.plays {
        drawn += &format!("  subgraph cluster_{play} {{\n");
        drawn += &format!(
            "    label=\"{}\";\n",
            escape(&plan.plays[*play].play().name)
        );
        for (task, hosts) in tasks {
            drawn += &format!(
                "    {task} [label=\"{}\"];\n",
                escape(&label(plan, *task, hosts))
            );
        }
        drawn += "  }\n";
    }
    for (from, to) in &outline.edges {
        drawn += &format!("  {from} -> {to};\n");
    }
    drawn + "}\n"
}

fn mermaid(plan: &Plan, outline: &Outline) -> String {
    let escape = |text: &str| {
        text.replace('#', "#35;")
            .replace('"', "#quot;")
            .replace('<', "#lt;")
            .replace('`', "#96;")
            .replace('\n', "<br>")
    };
    let mut drawn = String::from("flowchart TD\n");
    for (play, tasks) in &outline.plays {
        drawn += &format!(
            "  subgraph p{play} [\"{}\"]\n",
            escape(&plan.plays[*play].play().name)
        );
        for (task, hosts) in tasks {
            drawn += &format!("    {task}[\"{}\"]\n", escape(&label(plan, *task, hosts)));
        }
        drawn += "  end\n";
    }
    for (from, to) in &outline.edges {
        drawn += &format!("  {from} --> {to}\n");
    }
    drawn
}
