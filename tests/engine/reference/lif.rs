//! Integrate-and-fire units.

use rheobase::internals::model::{Apply, Net, Receptor, Spiking, Tie};

use super::arrivals::sum_terms;
use super::{F64_TOLERANCE, PopulationStep, Real, UnitResult, UnitState, get_unit_entry};

/// What a leaky step adds to the slack, relative to its terms. It matters only where they are huge.
const LEAK_STEP_TOLERANCE: f64 = 1e-14;

impl PopulationStep<'_> {
    pub(super) fn step_lif(&self, lif: &Spiking, memories: &mut [UnitState]) -> Vec<UnitResult> {
        let read = |name| self.population.neuron.find_parameter(name).map(|value| self.get_parameter(name, value));
        let [threshold, rest, drive, refractory] =
            ["threshold", "rest", "drive", "refractory"].map(|name| read(name).unwrap());
        let (reset, tau) = (read("reset").unwrap_or(rest.clone()), read("tau"));
        let least_slack = if tau.is_some() { F64_TOLERANCE } else { 0.0 };
        if self.is_initial() {
            let initial = self.get_initial_values().unwrap_or(rest);
            let state = |unit: usize| {
                let potential = Real::from_element(if self.clamps[unit].is_some() { &reset } else { &initial }, unit);
                UnitResult {
                    potential_tolerance: least_slack.max(self.compute_tolerance(&[potential])),
                    ..UnitResult::exact(Real::ZERO, potential)
                }
            };
            return self.unit_range().map(state).collect();
        }

        let conducts = self.has_conductances();
        let outcome = |(unit, memory): (usize, &mut UnitState)| {
            let (mut drive, mut noise) = (Real::from_element(&drive, unit), Real::ZERO);
            let arrivals = self.collect_synaptic_inputs(unit, &[]);
            let mut inputs: Vec<_> = arrivals.iter().map(|a| (a.receptor, a.compute_term(&Net::Linear))).collect();
            for &(apply, value) in &self.stimuli[unit] {
                match apply {
                    Apply::Poisson { receptor, .. } => inputs.push((*receptor, value)),
                    Apply::Noise(_) => noise = noise + value,
                    _ => drive = drive + value,
                }
            }
            let jumps: Vec<Real> = inputs.iter().filter(|input| input.0 == Receptor::Direct).map(|i| i.1).collect();

            // 1. The potential advances.
            let resting = UnitResult {
                potential_tolerance: least_slack,
                ..UnitResult::exact(Real::ZERO, Real::from_element(&rest, unit))
            };
            let UnitResult { potential: mut v, potential_tolerance: slack, .. } =
                self.get_previous_result(unit).unwrap_or(resting);
            let refractory = memory.is_refractory(self.t, refractory.numerator(unit));
            if !refractory {
                v = match tau.as_ref().map(|tau| tau.get_f64(unit)) {
                    None => v + drive + noise,
                    Some(tau) => {
                        let leak = if conducts { integrate_exponential_euler } else { integrate_exactly };
                        let free = leak(v.to_f64(), rest.get_f64(unit) + drive.to_f64(), tau, memory);
                        // This kick keeps the variance of a free potential at that of the noise.
                        Real::Float(free + noise.to_f64() * (1.0 - (-2.0 / tau).exp()).sqrt())
                    }
                } + sum_terms(&jumps);
            }
            // Rounding errors stay in the state, so they add up.
            let terms: Vec<Real> = inputs.iter().map(|input| input.1).chain([drive, noise]).collect();
            let sizes =
                terms.iter().map(|term| term.to_f64()).chain(memory.synaptic.values().copied()).chain([v.to_f64()]);
            let leak_slack = if tau.is_some() { LEAK_STEP_TOLERANCE * sizes.map(f64::abs).sum::<f64>() } else { 0.0 };
            let slack = slack + leak_slack + self.compute_tolerance(&terms);

            // 2. Each g decays, and gains its input.
            for (&(tau_syn, _), g) in &mut memory.synaptic {
                *g *= (-1.0 / f64::from_bits(tau_syn)).exp();
            }
            for (receptor, input) in inputs {
                if let Receptor::Exponential { tau, reversal } = receptor {
                    *memory.synaptic.entry((tau.to_bits(), reversal.map(f64::to_bits))).or_default() += input.to_f64();
                }
            }

            // 3. The unit spikes.
            let side = v
                .shift_by_tolerance(self.get_recorded_output(unit) > 0.0, slack)
                .compare(Real::from_element(&threshold, unit));
            let reached = if get_unit_entry(&lif.tie, unit) == Tie::Fire { side.is_ge() } else { side.is_gt() };
            let spikes = self.clamps[unit].map_or(reached && !refractory, Real::is_on);
            if spikes || self.clamps[unit].is_some() {
                v = Real::from_element(&reset, unit);
            }
            if lif.flags.contains(&"clear_synapses") && (spikes || refractory) {
                memory.synaptic.clear();
            }
            UnitResult { potential_tolerance: slack, ..UnitResult::exact(Real::from_integer(spikes.into()), v) }
        };
        memories.iter_mut().enumerate().map(outcome).collect()
    }

    fn has_conductances(&self) -> bool {
        let model = &self.trial.network.model;
        let conducts =
            |to, receptor| to == self.index && matches!(receptor, Receptor::Exponential { reversal: Some(_), .. });
        model.projections.iter().any(|projection| conducts(projection.to, projection.receptor))
            || model
                .stimuli
                .iter()
                .any(|s| matches!(s.apply, Apply::Poisson { receptor, .. } if conducts(s.to, receptor)))
    }
}

/// Solves tau · dv/dt = goal − v + Σ g over one step, with each g decaying.
fn integrate_exactly(v: f64, goal: f64, tau: f64, memory: &UnitState) -> f64 {
    let decay = |tau: f64| (-1.0 / tau).exp();
    let response = |tau_syn: f64| {
        if tau_syn == tau { decay(tau) / tau } else { tau_syn / (tau_syn - tau) * (decay(tau_syn) - decay(tau)) }
    };
    let synaptic: f64 = memory.synaptic.iter().map(|(&(tau_syn, _), g)| g * response(f64::from_bits(tau_syn))).sum();
    goal + (v - goal) * decay(tau) + synaptic
}

/// Solves tau · dv/dt = goal − v + Σ g + Σ g · (E − v) over one step, with each g held at its mean over the step.
fn integrate_exponential_euler(v: f64, goal: f64, tau: f64, memory: &UnitState) -> f64 {
    let (mut pull, mut conductance) = (goal, 1.0);
    for (&(tau_syn, reversal), g) in &memory.synaptic {
        let tau_syn = f64::from_bits(tau_syn);
        let g = g * tau_syn * (1.0 - (-1.0 / tau_syn).exp());
        match reversal.map(f64::from_bits) {
            Some(reversal) => (pull, conductance) = (pull + g * reversal, conductance + g),
            None => pull += g,
        }
    }
    let goal = pull / conductance;
    goal + (v - goal) * (-conductance / tau).exp()
}
