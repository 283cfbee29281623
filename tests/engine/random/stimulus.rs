//! Random `[stimulus]` tables.

use super::{ModelGenerator, PopulationSpec, Style, Table, UnitKind};

impl ModelGenerator {
    pub(super) fn generate_stimulus(&mut self, number: usize, target: &PopulationSpec) -> Table {
        let mut table = Table::new(format!("stimulus.s{number}"));
        table.set("to", format!("'p{}'", target.index));
        let size = target.size;
        if self.rng.sample_bool(0.5) {
            table.set("units", format!("{:?}", self.rng.sample_units(size)));
        }
        let start = if self.rng.sample_bool(0.4) { 0 } else { self.rng.sample_below(self.steps) };
        table.set("start", start);
        if self.style == Style::Quiet || self.rng.sample_bool(0.6) {
            // Most stimuli cannot act at step 0 alone.
            table.set("stop", (start + 1 + self.rng.sample_below(self.steps.min(200) / 2)).max(2));
        }
        let apply = match if target.kind.is_input() { 0 } else { self.rng.sample_below(4) } {
            0 => {
                let outputs = match target.kind {
                    UnitKind::Sign => "-1 1",
                    UnitKind::Typed => "0 1 -0.25",
                    UnitKind::Bounded | UnitKind::Unbounded => "0.25 0.3",
                    _ => "0 1",
                };
                format!("clamp = {}", self.rng.generate_value(size, outputs, &[]))
            }
            1 => format!("add = {}", self.rng.generate_value(size, "1 -1 0.1 0.7 2.5", &["{ normal = [0, 1] }"])),
            2 => format!("noise = {}", self.rng.choose_word("0.05 0.5 2")),
            _ => {
                let conducts = self.configure_receptor(UnitKind::Events, target, &mut table);
                table.set("weight", self.rng.choose_word(if conducts { "0.01 0.1" } else { "1 0.1 -0.3" }));
                format!("poisson = {}", self.rng.choose_word("0.02 0.5 3 40"))
            }
        };
        table.set("apply", format!("{{ {apply} }}"));
        table
    }
}
