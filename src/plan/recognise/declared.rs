//! Follows `renamed_from`.

use super::{Move, Recogniser, Stored};
use crate::playbook::{Owner, Rename};

impl Recogniser<'_> {
    pub(super) fn follow(&mut self, rename: &Rename) {
        let is_known = |owner: &Owner| self.ledger.keys().any(|key| owner.has(key));
        let Some(from) = rename.from.iter().find(|owner| is_known(owner)) else {
            let is_first_apply = self.ledger.keys().next().is_none();
            // A module may well have had the old name only in other playbooks.
            let is_in_module = rename.written.place.module_depth() > 0;
            let is_expected = is_first_apply || is_in_module || self.has_only_hooks(&rename.to);
            if !is_known(&rename.to) && !is_expected {
                self.found.notices.insert(format!(
                    "warning: {}: state has no record of `{}` to take over",
                    rename.written.place.label(),
                    rename.written.value
                ));
            }
            return;
        };
        let keys = Vec::from_iter(self.ledger.keys().filter(|key| from.has(key)).cloned());
        for host in self.plan.context.fleet.ids() {
            for Stored { key, record } in self.stored(host, &keys) {
                let to = from.moved(&key, &rename.to).expect("it has the key");
                // Where both names have a record, the later one says what the host has.
                if self
                    .ledger
                    .get(host, &to)
                    .is_some_and(|it| it.ran > record.ran)
                {
                    self.rewrite(host, &key, None);
                    continue;
                }
                self.say_renamed(&key, &to);
                let from = key;
                self.carry_out(host, vec![Move { from, to, record }]);
            }
        }
    }

    /// A hook has no record until its host goes.
    fn has_only_hooks(&self, owner: &Owner) -> bool {
        let mut tasks = self.plan.tasks();
        tasks.all(|(_, task)| task.is_hook() || !owner.has(&task.key))
    }
}
