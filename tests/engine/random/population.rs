//! Random `[population]` tables.

use super::{ModelGenerator, PopulationSpec, Style, Table, UnitKind};

/// Few and round, so that sums often meet a threshold exactly.
const THRESHOLDS: &str = "0 0 1 1 2 -1 0.5 0.3 0.8 3";
const NORMAL: &str = "{ normal = [0.5, 1] }";

impl ModelGenerator {
    pub(super) fn generate_population(&mut self, group: &PopulationSpec) -> Table {
        let mut table = Table::new(format!("population.p{}", group.index));
        table.set("shape", format!("{:?}", group.shape));
        match group.kind {
            UnitKind::Events | UnitKind::Typed => self.configure_input(group, &mut table),
            UnitKind::Threshold | UnitKind::Sign => self.configure_binary(group, &mut table),
            UnitKind::Bounded | UnitKind::Unbounded => self.configure_graded(group, &mut table),
            UnitKind::Counter | UnitKind::Leaky => self.configure_lif(group, &mut table),
        }
        if let Some(sign) = group.dale_sign {
            table.set("sign", format!("'{sign}'"));
        }
        let recordable = [("output", true), ("spikes", group.kind.is_binary()), ("potential", !group.kind.is_input())];
        let record: Vec<_> = recordable.into_iter().filter_map(|(what, can)| can.then_some(what)).collect();
        table.set("record", format!("{record:?}"));
        table
    }

    fn configure_input(&mut self, group: &PopulationSpec, table: &mut Table) {
        table.set("model", "'input'");
        let (size, steps, quiet) = (group.size, self.steps, self.style == Style::Quiet);
        if group.kind == UnitKind::Events && (self.style == Style::Large || self.sample_stochastic_option(0.4)) {
            table.set("rate", self.rng.generate_value(size, "0.02 0.1 0.3 0.5 0.9", &["{ uniform = [0, 1] }"]));
        } else if group.kind == UnitKind::Events && self.rng.sample_bool(0.6) {
            let count = if quiet { 12 } else { 1 + size * steps / 10 };
            let mut spikes: Vec<_> =
                (0..count).map(|_| [self.rng.sample_below(size), self.rng.sample_below(steps)]).collect();
            spikes.sort_unstable();
            spikes.dedup();
            table.set("spikes", format!("{spikes:?}"));
        } else {
            let numbers = match group.kind {
                UnitKind::Events => "0 0 1",
                _ => self.rng.choose_item(&["0 0.1 0.7 -0.5 2", "-1 1", "0 1 2 3", "0 0 0 '1/3' 0.25"]),
            };
            let rows = 1 + self.rng.sample_below(6);
            table.set("values", self.rng.generate_array(&[rows, size], numbers));
            table.set("frame", self.rng.choose_word(if quiet { "1 70 333" } else { "1 1 2 5" }));
            table.set("then", self.rng.choose_word("'silence' 'hold' 'repeat'"));
        }
    }

    fn configure_binary(&mut self, group: &PopulationSpec, table: &mut Table) {
        let (size, signed) = (group.size, group.kind == UnitKind::Sign);
        table.set("model", if signed { "'sign'" } else { "'threshold'" });
        if !group.allows_zero_delay && self.rng.sample_bool(0.8) {
            let listed = self.rng.generate_value(size, if signed { "-1 1" } else { "0 1" }, &[]);
            table.set("initial", self.rng.choose_item(&[&listed, "{ bernoulli = 0.5 }", "{ bernoulli = 0.1 }"]));
        }
        if self.sample_option(0.3) {
            table.set("refractory", self.generate_refractory(size));
        }
        if self.sample_stochastic_option(0.2) {
            table.set("temperature", self.rng.generate_value(size, "0.1 0.5 1 4", &["{ uniform = [0.5, 2] }"]));
        } else {
            table.set("tie", self.generate_ties(size, "'fire' 'silent' 'hold'"));
        }
        let (mut in_turn, mut competes) = (false, false);
        if self.sample_option(0.2) {
            in_turn = true;
            table.set("update", self.rng.choose_word("'sequential' 'random'"));
        } else if self.sample_stochastic_option(0.15) {
            table.set("update", format!("{{ poisson = {} }}", self.rng.choose_word("0.5 3 40")));
        } else if self.sample_option(0.25) {
            competes = true;
            table.set("winners", self.rng.choose_item(&[1, 2, 5, size.div_ceil(2), size]).min(size));
        }
        let radial = self.configure_net(size, !in_turn, table);
        let thresholds = if self.style == Style::Quiet { "0.3 0.5 1 1 2" } else { THRESHOLDS };
        // With one threshold for all, the nearest units are those of least u too.
        let threshold = if radial && competes {
            self.rng.choose_word(thresholds)
        } else {
            self.rng.generate_value(size, thresholds, &[NORMAL])
        };
        table.set("threshold", threshold);
    }

    fn configure_graded(&mut self, group: &PopulationSpec, table: &mut Table) {
        let size = group.size;
        let model = self.rng.choose_word(if group.kind == UnitKind::Bounded {
            "saturating logistic tanh gaussian"
        } else {
            "linear relu"
        });
        table.set("model", format!("'{model}'"));
        table.set("threshold", self.rng.generate_value(size, THRESHOLDS, &[NORMAL]));
        if model == "gaussian" {
            table.set("amplitude", self.rng.generate_value(size, "1 2 0.5", &["{ uniform = [0.5, 2] }"]));
            table.set("sigma", self.rng.generate_value(size, "1 0.7 5", &["{ uniform = [1, 9] }"]));
        } else {
            table.set("gain", self.rng.generate_value(size, "1 1 0.1 2 -0.5", &[NORMAL]));
        }
        if model == "saturating" {
            table.set("limits", self.rng.choose_item(&["[0, 1]", "[-1, 1]", "[-0.3, 2.5]"]));
        }
        if self.sample_option(0.4) {
            table.set("tau", self.rng.generate_value(size, "0.5 2 10", &["{ uniform = [1, 9] }"]));
        }
        if !group.allows_zero_delay && self.rng.sample_bool(0.7) {
            table.set("initial", self.rng.generate_value(size, "0 0.1 0.5 1", &["{ uniform = [0, 1] }"]));
        }
        self.configure_net(size, true, table);
    }

    fn configure_lif(&mut self, group: &PopulationSpec, table: &mut Table) {
        let size = group.size;
        table.set("model", "'lif'");
        table.set("threshold", self.rng.generate_value(size, "1 1 2 0.8 3.5", &["{ uniform = [1, 3] }"]));
        table.set("tie", self.generate_ties(size, "'fire' 'silent'"));
        if group.kind == UnitKind::Leaky {
            table.set("tau", self.rng.generate_value(size, "0.7 2 5 20", &["{ uniform = [2, 20] }"]));
            table.set("clear_synapses", self.rng.sample_bool(0.3));
        }
        if self.sample_option(0.4) {
            table.set("rest", self.rng.generate_value(size, "-1 -0.7 0.2", &["{ uniform = [-1, 0] }"]));
        }
        if self.sample_option(0.5) {
            table.set("reset", self.rng.generate_value(size, "0 -2 0.5 0.1", &["{ uniform = [-1, 0.5] }"]));
        }
        if self.rng.sample_bool(if self.style == Style::Quiet { 0.2 } else { 0.6 }) {
            let drives = if group.kind == UnitKind::Leaky { "0 0.5 1.3 4.1 -1" } else { "0 0.1 0.01 0.25 -0.1" };
            table.set("drive", self.rng.generate_value(size, drives, &[NORMAL]));
        }
        if self.sample_option(0.6) {
            table.set("refractory", self.generate_refractory(size));
        }
        if !group.allows_zero_delay && self.rng.sample_bool(0.6) {
            table.set("initial", self.rng.generate_value(size, "0 0.7 -1 5", &[NORMAL]));
        }
    }

    /// Perhaps sets a net function, and says whether it is a distance or its square.
    fn configure_net(&mut self, size: usize, may_be_radial: bool, table: &mut Table) -> bool {
        // Squares of wide weights fit no grid.
        let radial = may_be_radial && self.style != Style::Wide && self.sample_option(0.2);
        if radial {
            table.set("net", self.rng.choose_word("'radial' 'distance'"));
            table.set("radius", self.rng.generate_value(size, "1 1 2 0.5 3", &["{ uniform = [1, 4] }"]));
        } else if self.sample_option(0.15) {
            table.set("net", "'quadratic'");
        }
        radial
    }

    fn generate_ties(&mut self, size: usize, ties: &str) -> String {
        if size < 300 && self.sample_option(0.3) {
            self.rng.generate_array(&[size], ties)
        } else {
            self.rng.choose_word(ties)
        }
    }

    fn generate_refractory(&mut self, size: usize) -> String {
        let periods = if self.style == Style::Quiet { "1 3 70 300 1100" } else { "0 1 1 2 3 7" };
        if self.rng.sample_bool(0.1) {
            "inf".into()
        } else {
            self.rng.generate_value(size, periods, &["{ uniform = [0, 6] }"])
        }
    }
}
