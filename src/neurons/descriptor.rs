//! What the rest of the program needs to know about a neuron model. The model reader, schema, planner, recorder and
//! export read a [`NeuronDescriptor`], and never ask which model it describes.

use super::kernel::{Kernel, KernelContext, Parameters};
use super::port::PortKind;

pub struct NeuronDescriptor {
    /// The value of `model` in a model file.
    pub name: &'static str,
    /// The keys that take a number for each unit.
    pub parameters: &'static [ParameterDescriptor],
    /// What `record` can name besides the output and its spikes.
    pub variables: &'static [VariableDescriptor],
    /// The ports that the units read. Input to any other is rejected.
    pub ports: &'static [PortKind],
    pub output: OutputType,
    /// Nanoseconds for one unit and step; only the ratios between models matter.
    pub step_cost: f64,
    /// `None` for formal units and inputs, whose rules are built into each back end.
    pub spiking: Option<SpikingModel>,
}

/// A unit that consumes its input at each step, spikes, and is then reset and refractory. Its parameters include
/// `threshold` and `refractory`, and it also takes the keys `tie` and `initial`.
pub struct SpikingModel {
    /// A parameter without which the unit has no leak, and stores its potential as an exact numerator over the
    /// denominator of its input.
    pub leak_parameter: Option<&'static str>,
    /// Keys that are true or false, and need a leak.
    pub flags: &'static [&'static str],
    /// Whether a unit spikes without any input.
    pub fires_without_input: fn(&Parameters, usize) -> bool,
    pub build_kernel: fn(&KernelContext) -> Box<dyn Kernel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputType {
    /// 0 or 1.
    Bit,
    /// −1 or +1.
    Sign,
    /// 32-bit floats.
    Graded,
    /// The values that the model gives an input.
    Input,
}

#[derive(Clone, Copy)]
pub struct ParameterDescriptor {
    pub name: &'static str,
    pub kind: ParameterKind,
    pub default: ParameterDefault,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParameterKind {
    /// Any number.
    Number,
    /// A number in the unit of the input, which an exact integrator must represent with the denominator of its sums.
    Potential,
    Positive,
    /// A positive time, in steps.
    TimeConstant,
    /// An integer number of steps, or `inf`.
    Period,
    /// Events per step.
    Rate,
}

#[derive(Clone, Copy)]
pub enum ParameterDefault {
    Required,
    /// The parameter may be absent.
    Optional,
    Integer(i64),
}

#[derive(Clone, Copy, Debug)]
pub struct VariableDescriptor {
    /// The value of `what` in `record`, and the name of the dataset.
    pub name: &'static str,
    /// Whether it has only 32-bit float precision, and is stored as `f32`.
    pub is_f32: bool,
}

impl ParameterDescriptor {
    pub const fn new(name: &'static str, kind: ParameterKind, default: ParameterDefault) -> Self {
        Self { name, kind, default }
    }
}

impl VariableDescriptor {
    pub const POTENTIAL: Self = Self { name: "potential", is_f32: false };
}

impl NeuronDescriptor {
    pub fn find_parameter(&self, name: &str) -> Option<&ParameterDescriptor> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }

    /// The keys of the parameters and flags.
    pub fn list_keys(&self) -> impl Iterator<Item = &'static str> {
        let flags = self.spiking.iter().flat_map(|spiking| spiking.flags).copied();
        self.parameters.iter().map(|parameter| parameter.name).chain(flags)
    }
}

impl std::fmt::Debug for NeuronDescriptor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}
