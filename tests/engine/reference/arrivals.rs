//! What reaches a unit at a step, from stimuli and through synapses.

use rheobase::internals::model::{Apply, Net, OutputKind, Receptor};
use rheobase::internals::number::Step;

use super::{F32_TOLERANCE, PopulationStep, Real, Trial, UnitResult};

/// The activity of one synapse.
pub struct SynapticInput {
    pub receptor: Receptor,
    pub weight: Real,
    /// The source's output, a delay ago.
    pub x: Real,
}

impl SynapticInput {
    /// Its term in a net function.
    pub fn compute_term(&self, net: &Net) -> Real {
        let (w, x) = (self.weight, self.x);
        match net {
            Net::Linear => w * x,
            Net::Quadratic => w * x * x,
            Net::Radial { .. } | Net::Distance { .. } => (x - w) * (x - w),
        }
    }
}

impl<'a> PopulationStep<'a> {
    /// Applies the stimuli that act at step `t`.
    pub(super) fn new(trial: &'a Trial<'a>, index: usize, t: Step) -> Self {
        let network = trial.network;
        let population = &network.model.populations[index];
        let size = population.size();
        let (mut clamps, mut stimuli) = (vec![None; size], vec![Vec::new(); size]);
        for (which, stimulus) in network.model.stimuli.iter().enumerate() {
            if stimulus.to != index || !(stimulus.start..stimulus.stop).contains(&t) {
                continue;
            }
            let values: Vec<Real> = match network.stimulus_values(which, trial.number) {
                Some(values) => (0..size).map(|unit| Real::from_element(&values, unit)).collect(),
                None => (0..size.div_ceil(64))
                    .map(|word| network.sample_stimulus_block(which, trial.number, t, word).unwrap())
                    .flat_map(|draws| (0..64).map(move |unit| Real::from_element(&draws, unit)))
                    .collect(),
            };
            for unit in stimulus.units.clone().unwrap_or_else(|| (0..size as u32).collect()) {
                let unit = unit as usize;
                match &stimulus.apply {
                    Apply::Clamp(_) => clamps[unit] = Some(values[unit]),
                    apply => stimuli[unit].push((apply, values[unit])),
                }
            }
        }
        Self { trial, index, population, t, clamps, stimuli }
    }

    /// What a unit's synapses bring. `done` has the units that took their turn before it, if units take turns.
    pub(super) fn collect_synaptic_inputs(&self, unit: usize, done: &[Option<UnitResult>]) -> Vec<SynapticInput> {
        let radial = matches!(self.population.neuron.net(), Net::Radial { .. } | Net::Distance { .. });
        let mut arrivals = Vec::new();
        for (index, synapse) in &self.trial.incoming[self.index][unit] {
            let (projection, source) = (&self.trial.network.model.projections[*index], synapse.source as usize);
            let x = match (done.get(source), self.t.checked_sub(synapse.delay.into())) {
                (Some(Some(fresh)), _) if projection.from == self.index && synapse.delay == 1 => fresh.output,
                (_, Some(sent)) => self.trial.history[projection.from][sent as usize][source].output,
                (_, None) => Real::ZERO,
            };
            if radial || !x.is_zero() {
                arrivals.push(SynapticInput { receptor: projection.receptor, weight: Real::Exact(synapse.weight), x });
            }
        }
        arrivals
    }

    /// The slack of a sum of these terms: none, unless a graded unit enters it or its grid had to be rounded.
    pub(super) fn compute_tolerance(&self, terms: &[Real]) -> f64 {
        let network = self.trial.network;
        let graded = |index: usize| network.model.populations[index].output_kind() == OutputKind::Graded;
        let input_status = network.model.projections.iter().any(|p| p.to == self.index && graded(p.from));
        if graded(self.index) || input_status || network.rounded_denominator(self.index).is_some() {
            F32_TOLERANCE * (1.0 + terms.iter().map(|term| term.to_f64().abs()).sum::<f64>())
        } else {
            0.0
        }
    }
}

pub fn sum_terms(terms: &[Real]) -> Real {
    terms.iter().fold(Real::ZERO, |sum, &term| sum + term)
}
