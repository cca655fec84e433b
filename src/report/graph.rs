//! Draws a plan with one node for each task, however many hosts it has.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use petgraph::Direction::Incoming;

use crate::plan::{Plan, Role};
use crate::text::fold_names;

type Task = (usize, usize);
/// The hosts of each of a play's tasks.
type Hosts<'a> = BTreeMap<usize, Vec<&'a str>>;

/// The hosts of each task by play, and which tasks wait for which.
fn outline<'a>(plan: &'a Plan) -> (BTreeMap<usize, Hosts<'a>>, BTreeSet<(Task, Task)>) {
    let (graph, mut plays, mut edges) = (&plan.graph, BTreeMap::<_, BTreeMap<_, Vec<_>>>::new(), BTreeSet::new());
    let task = |node: petgraph::graph::NodeIndex| {
        graph[node].step.filter(|_| graph[node].role == Role::Run).map(|step| (step.play, step.task))
    };
    let mut behind = std::collections::HashMap::new();
    for (node, step) in
        graph.node_indices().filter(|node| task(*node).is_some()).filter_map(|node| Some((node, graph[node].step?)))
    {
        plays.entry(step.play).or_default().entry(step.task).or_default().push(plan.host(step).name.as_str());
        for before in graph.neighbors_directed(node, Incoming) {
            match task(before) {
                Some(before) => _ = edges.insert((before, (step.play, step.task))),
                None => {
                    let joined = behind.entry(before).or_insert_with(|| {
                        graph.neighbors_directed(before, Incoming).filter_map(task).collect::<BTreeSet<_>>()
                    });
                    edges.extend(joined.iter().map(|before| (*before, (step.play, step.task))));
                }
            }
        }
    }
    (plays, edges)
}

pub fn draw(plan: &Plan, as_mermaid: bool) -> String {
    let quote = |text: &str| match as_mermaid {
        true => format!(
            "\"{}\"",
            text.replace('#', "#35;")
                .replace('"', "#quot;")
                .replace('<', "#lt;")
                .replace('`', "#96;")
                .replace('\n', "<br>")
        ),
        false => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")),
    };
    let (plays, edges) = outline(plan);
    let mut drawn =
        String::from(if as_mermaid { "flowchart TD\n" } else { "digraph landfall {\n  node [shape=box];\n" });
    for (index, tasks) in plays {
        let play = plan.plays[index].play();
        let name = quote(&play.name);
        let _ = if as_mermaid {
            writeln!(drawn, "  subgraph p{index} [{name}]")
        } else {
            writeln!(drawn, "  subgraph cluster_{index} {{\n    label={name};")
        };
        for (task, hosts) in tasks {
            let hosts: String = fold_names(&hosts).chars().take(80).collect();
            let label = quote(&format!("{}\n{hosts}", play.tasks[task].name));
            let _ = if as_mermaid {
                writeln!(drawn, "    t{index}_{task}[{label}]")
            } else {
                writeln!(drawn, "    t{index}_{task} [label={label}];")
            };
        }
        drawn += if as_mermaid { "  end\n" } else { "  }\n" };
    }
    for (from, to) in edges {
        let (arrow, end) = if as_mermaid { ("-->", "") } else { ("->", ";") };
        let _ = writeln!(drawn, "  t{}_{} {arrow} t{}_{}{end}", from.0, from.1, to.0, to.1);
    }
    drawn + if as_mermaid { "" } else { "}\n" }
}
