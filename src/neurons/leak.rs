//! The constants of exponential decay over one step.

/// The constants of a membrane that leaks.
#[derive(Clone, Copy)]
pub struct Leak {
    /// In steps.
    pub tau: f64,
}

impl Leak {
    /// The fraction of the potential that remains after a step.
    pub fn decay_factor(self) -> f64 {
        libm::exp(-1.0 / self.tau)
    }

    /// The increment per step for a constant drive of 1.
    pub fn drive_gain(self) -> f64 {
        -libm::expm1(-1.0 / self.tau)
    }

    /// The increment over a step for a synaptic current that starts at 1. This form is stable as `tau_syn` nears `tau`.
    pub fn current_gain(self, tau_syn: f64) -> f64 {
        let rate_difference = (1.0 / self.tau - 1.0 / tau_syn).abs();
        let slower = libm::exp(-1.0 / self.tau.max(tau_syn)) / self.tau;
        if rate_difference == 0.0 { slower } else { slower * -libm::expm1(-rate_difference) / rate_difference }
    }

    /// The mean over a step of a value that starts it at 1 and decays.
    pub fn mean_over_step(self) -> f64 {
        self.tau * self.drive_gain()
    }

    /// The standard deviation of the noise per step that gives the free potential a standard deviation of 1.
    pub fn noise_gain(self) -> f64 {
        (-libm::expm1(-2.0 / self.tau)).sqrt()
    }
}
