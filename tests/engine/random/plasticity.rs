//! Random `plasticity` of a projection.

use super::{ModelGenerator, PopulationSpec, Table, UnitKind};

impl ModelGenerator {
    /// Perhaps lets a projection learn, where the keys of its target's `population` allow it.
    pub(super) fn add_plasticity(
        &mut self,
        source: &PopulationSpec,
        target: &PopulationSpec,
        population: &Table,
        table: &mut Table,
    ) {
        let in_turn = population.has_entry("update", "'sequential'") || population.has_entry("update", "'random'");
        let radial = population.has_entry("net", "'radial'") || population.has_entry("net", "'distance'");
        if table.has_entry("veto", "true")
            || radial
            || in_turn && source.index == target.index
            || self.rng.sample_bool(0.25)
        {
            return;
        }
        let spikes = source.kind.is_binary() && source.kind != UnitKind::Sign && target.kind.is_binary();
        let (rule, keys) = if spikes && self.rng.sample_bool(0.65) {
            let [potentiate, depress] = [(); 2].map(|()| self.rng.choose_word("0.01 0.1 0.3 '1/7' 0 -0.05"));
            let [plus, minus] = [(); 2].map(|()| self.rng.choose_word("0.5 2 3.5"));
            ("stdp", format!("potentiate = {potentiate}, depress = {depress}, tau_plus = {plus}, tau_minus = {minus}"))
        } else {
            ("hebb", format!("rate = {}", self.rng.choose_word("0.01 0.1 0.5 '1/3' -0.02 -0.25")))
        };
        // Some weights start outside these, and a sign that must be kept narrows them.
        let (min, max) = (self.rng.choose_word("0 -1 -2.5 '-2/3'"), self.rng.choose_word("0 0.4 1 3 200"));
        table.set("plasticity", format!("{{ {rule} = {{ {keys}, min = {min}, max = {max} }} }}"));
        table.set("record", "['weight']");
    }
}
