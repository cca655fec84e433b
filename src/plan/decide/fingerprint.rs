//! Compares what a step would do now with what it did, part by part.

use crate::plan::rehearse::StandIns;
use crate::plan::render::Renderer;
use crate::plan::{Rendered, Step, Work};
use crate::state::{HoldsSecret, Record};

/// Stored in place of the real parts of a step that was adopted without the results that it reads.
const NOT_RENDERED: &str = "?";

pub(super) fn was_never_rendered(record: &Record) -> bool {
    record.fingerprint.starts_with(NOT_RENDERED)
}

/// What a step's record says of its work.
#[derive(Clone)]
pub struct Stamp {
    pub fingerprint: String,
    pub holds_secret: HoldsSecret,
}

impl Stamp {
    pub fn is_in(&self, record: &Record) -> bool {
        *record.fingerprint == self.fingerprint && record.holds_secret == self.holds_secret
    }
}

/// A step's fingerprint. A reader of results has a second, made with stand-ins, by which a plan
/// can tell that its own text has changed.
pub struct Fingerprint {
    pub real: Option<Vec<(String, String)>>,
    pub outline: Vec<(String, String)>,
}

impl Fingerprint {
    /// As much of it as can be had before the step's turn. `None` where it does not render.
    pub(in crate::plan) fn without_results(renderer: &Renderer, stand_ins: &mut StandIns, step: Step) -> Option<Self> {
        let results = stand_ins.for_step(renderer.plan, step);
        let parts = renderer.plan.with_scope(step, &results, |scope| renderer.render(step, scope)).ok()??.parts;
        if renderer.plan.task(step).needs.is_empty() {
            Some(Self { real: Some(parts), outline: Vec::new() })
        } else {
            Some(Self { real: None, outline: parts })
        }
    }

    pub(super) fn stamp(&self, rendered: Option<&Rendered>) -> Stamp {
        let holds_secret = match rendered.map(|rendered| &rendered.work) {
            Some(Work::Delivery(delivery)) if delivery.holds_secret() => HoldsSecret::Yes,
            Some(_) => HoldsSecret::No,
            None => HoldsSecret::Unknown,
        };
        Stamp { fingerprint: self.stored(), holds_secret }
    }

    fn stored(&self) -> String {
        let join =
            |parts: &[(String, String)]| parts.iter().map(|(_, digest)| digest.as_str()).collect::<Vec<_>>().join(" ");
        let real = self.real.as_deref().map_or(NOT_RENDERED.into(), join);
        if self.outline.is_empty() { real } else { format!("{real}|{}", join(&self.outline)) }
    }

    /// The name of the first part that differs from `stored`.
    pub fn changed_part(&self, stored: &str) -> Option<String> {
        let (real, outline) = stored.split_once('|').unwrap_or((stored, ""));
        let (now, before) =
            self.real.as_ref().filter(|_| real != NOT_RENDERED).map_or((&self.outline, outline), |now| (now, real));
        let mut before = before.split_whitespace();
        let differing = now.iter().find(|(_, digest)| before.next() != Some(digest)).map(|(name, _)| name.as_str());
        differing.or_else(|| before.next().map(|_| "the task")).map(|name| format!("{name} changed"))
    }
}
