//! What a step may ask its host. No question changes anything there.

use std::io;
use std::path::PathBuf;

use super::event::{Finished, Outcome};
use crate::lifecycle::HostId;
use crate::plan::{self, Fact, Finding, Step};
use crate::transport::{BootId, Control, Interrupt, NoAnswer, Probe, Session, Stop};

pub enum Question {
    ForVerdict(plan::Question),
    /// For a diff: the files as they are now, each up to a size.
    OldFiles(Vec<PathBuf>, usize),
    BootId,
}

pub enum Answer {
    Facts(Vec<(Step, Fact)>),
    OldFiles(Vec<Vec<u8>>),
    BootId(BootId),
}

pub enum Unanswered {
    Lost(io::Error),
    /// That is the end of the step that asked.
    Failed(Box<Finished>),
}

impl Question {
    pub fn put_to(
        self,
        session: &mut dyn Session,
        interrupt: &Interrupt,
    ) -> Result<Answer, Unanswered> {
        let control = Control {
            timeout: None,
            interrupt,
        };
        match self {
            Self::ForVerdict(plan::Question::Guard {
                step,
                guard,
                rendered,
            }) => {
                let holds = session.guard_holds(
                    &guard,
                    Control {
                        timeout: rendered.timeout,
                        ..control
                    },
                );
                let holds = holds.map_err(|why| unanswered(why, "`unless` did not finish"))?;
                Ok(Answer::Facts(vec![(
                    step,
                    Fact {
                        target: rendered.target,
                        finding: Finding::GuardHolds(holds),
                    },
                )]))
            }
            Self::ForVerdict(plan::Question::Files { probes, rendered }) => {
                let facts = look(session, probes, rendered.target, control);
                facts
                    .map(Answer::Facts)
                    .map_err(|why| unanswered(why, "cannot look at the files on the host"))
            }
            Self::OldFiles(paths, limit) => {
                let mut contents = Vec::new();
                for path in paths {
                    match session.read(&path, limit, control) {
                        Ok(content) => contents.push(content),
                        Err(NoAnswer::Failed { .. }) => contents.push(Vec::new()),
                        Err(NoAnswer::Lost(cause)) => return Err(Unanswered::Lost(cause)),
                    }
                }
                Ok(Answer::OldFiles(contents))
            }
            Self::BootId => {
                let id = session.boot_id(control);
                id.map(Answer::BootId).map_err(|why| {
                    unanswered(why, "cannot read the host's boot id, which `reboot` needs")
                })
            }
        }
    }
}

/// Sends the probes of several steps as one.
fn look(
    session: &mut dyn Session,
    probes: Vec<(Step, Probe)>,
    target: HostId,
    control: Control,
) -> Result<Vec<(Step, Fact)>, NoAnswer> {
    let mut whole = crate::transport::Survey::default();
    for (_, probe) in &probes {
        whole.probe.include(probe);
    }
    let mut all_found = session.survey(&whole, control)?.found.into_iter();
    let mut facts = Vec::new();
    for (step, probe) in probes {
        let found = all_found.by_ref().take(probe.paths.len()).collect();
        facts.push((
            step,
            Fact {
                target,
                finding: Finding::Files(probe, found),
            },
        ));
    }
    Ok(facts)
}

fn unanswered(why: NoAnswer, problem: &str) -> Unanswered {
    match why {
        NoAnswer::Lost(cause) => Unanswered::Lost(cause),
        NoAnswer::Failed { stopped_by, stderr } => {
            let outcome = match stopped_by {
                Some(Stop::Interrupt) => Outcome::Cancelled,
                Some(Stop::Timeout) => Outcome::TimedOut,
                None => Outcome::Failed,
            };
            let tail = crate::text::printable(&stderr);
            Unanswered::Failed(Box::new(Finished {
                tail,
                ..Finished::new(outcome, problem)
            }))
        }
    }
}
