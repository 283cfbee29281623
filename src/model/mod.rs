//! Parses and validates TOML and the files that it references into a [`Model`].
//!
//! Nothing is sampled here. Times are in steps, rates in events per step, and units are indices.

mod arrival;
pub(crate) mod cursor;
mod data;
mod distributions;
mod document;
mod edge_order;
mod edges;
mod files;
mod fingerprint;
mod input;
mod lateral;
mod layers;
pub mod limits;
mod load;
mod measure;
mod model_document;
mod neuron;
mod neuron_properties;
mod overrides;
mod plasticity;
mod population;
mod projection;
mod record;
mod rule;
mod run;
pub(crate) mod scalar;
mod scaling;
mod schema;
mod sparse;
mod stages;
mod stimulus;
mod synonyms;
mod tie;
mod toml_value;
mod train;
mod trained;
mod types;
pub(crate) mod units;
mod value;

pub use data::{Data, DataFile, Labels, MissingValuePolicy};
pub(crate) use fingerprint::fingerprint;
pub use layers::Layers;
pub use measure::{Measure, Statistic};
pub use model_document::{DetachedTable, ModelDocument, TableEditor};
pub use neuron_properties::Integration;
pub use overrides::Overrides;
pub use plasticity::{PlasticRule, Plasticity};
pub(crate) use run::ROUNDING_KEY;
pub use scaling::Scaling;
pub use schema::build_schema;
pub use toml_value::TomlValue;
pub use train::{Gradient, Method, Scale, TaskKind, Test, Train};
pub use trained::Trained;
pub use types::*;
