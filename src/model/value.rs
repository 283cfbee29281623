//! The forms that a parameter of units or synapses may take.

use super::cursor::Item;
use super::scalar::Domain;
use super::units::Units;
use super::{Value, distributions as draws, files};
use crate::error::Result;
use crate::number::{FixedPointArray, to_f64};

impl Value {
    /// One integer for all units.
    pub fn from_integer(number: i64) -> Self {
        Self::Fixed(FixedPointArray::from_integers(vec![number]))
    }

    /// The minimum and maximum possible value.
    pub fn get_bounds(&self) -> (f64, f64) {
        let ((min, max), denominator) = self.get_numerator_bounds();
        (to_f64(min.into(), denominator), to_f64(max.into(), denominator))
    }

    /// The bounds as numerators, and their denominator.
    pub(crate) fn get_numerator_bounds(&self) -> ((i64, i64), i128) {
        match self {
            Self::Fixed(numbers) => (numbers.min_max(), numbers.denominator),
            Self::Sampled(sampler) => ((sampler.min, sampler.max), sampler.denominator),
        }
    }
}

/// Reads a parameter in any of its forms.
pub(crate) fn read_value(item: Item, domain: &Domain, units: &Units) -> Result<Value> {
    if item.has_key("file") {
        return files::read_unit_values(item, domain, units).map(Value::Fixed);
    }
    if item.value().is_table() && !item.has_key("units") && !item.has_key("default") {
        let fields =
            item.read_fields(&[&draws::DISTRIBUTION_KEYS[..], &["min", "max", "file", "default", "units"]].concat())?;
        return draws::read_distribution(fields.require_one_of(&draws::DISTRIBUTION_KEYS)?, &fields, domain);
    }
    let (values, unit_indices) = read_listed_values(item, units, |entry| entry.read_scalar(domain))?;
    let numbers = item.with_span(domain.check_resolution(item.key, FixedPointArray::from_exact(&values)))?;
    Ok(Value::Fixed(FixedPointArray {
        numerators: item.with_span(expand_per_unit(numbers.numerators, unit_indices, units))?,
        ..numbers
    }))
}

/// Reads one value for all units, a list of one for each, or `{ default, units }`.
pub(super) fn read_per_unit<T: Clone>(item: Item, units: &Units, read: impl Fn(Item) -> Result<T>) -> Result<Vec<T>> {
    let (values, unit_indices) = read_listed_values(item, units, read)?;
    item.with_span(expand_per_unit(values, unit_indices, units))
}

/// The unit index of each listed value, if the values are followed by a default for the other units.
type UnitIndices = Option<Vec<u32>>;

/// The values as they are written.
fn read_listed_values<T>(item: Item, units: &Units, read: impl Fn(Item) -> Result<T>) -> Result<(Vec<T>, UnitIndices)> {
    if item.value().is_array() {
        return Ok((units.read_per_unit_entries(item)?.into_iter().map(read).collect::<Result<_>>()?, None));
    }
    if !item.value().is_table() {
        return Ok((vec![read(item)?], None));
    }
    let fields = item.read_fields(&["default", "units"])?;
    let named = fields.require_key("units")?.read_entries()?;
    let default = match named.first() {
        Some(&any) if named.len() == units.size() && !item.has_key("default") => any,
        _ => fields.require_key("default")?,
    };
    let unit_indices =
        named.iter().map(|entry| units.find(entry.key).map_err(|error| error.with_span(&entry.get_key_span())));
    let unit_indices = unit_indices.collect::<Result<_>>()?;
    let values = named.into_iter().chain([default]).map(|entry| read(entry.with_key(item.key)));
    Ok((values.collect::<Result<_>>()?, Some(unit_indices)))
}

/// Expands `values` to one for each unit, if `unit_indices` is given.
pub(super) fn expand_per_unit<T: Clone>(
    mut values: Vec<T>,
    unit_indices: UnitIndices,
    units: &Units,
) -> Result<Vec<T>> {
    let Some((unit_indices, default)) = unit_indices.and_then(|unit_indices| Some((unit_indices, values.pop()?)))
    else {
        return Ok(values);
    };
    let mut expanded = units.allocate_values(default)?;
    unit_indices.into_iter().zip(values).for_each(|(unit, value)| expanded[unit as usize] = value);
    Ok(expanded)
}

/// Reads `entries` as numbers with a common denominator.
pub(super) fn read_numbers<'a>(
    entries: impl IntoIterator<Item = Item<'a>>,
    domain: &Domain,
) -> Result<FixedPointArray> {
    let values = entries.into_iter().map(|entry| entry.read_scalar(domain)).collect::<Result<Vec<_>>>()?;
    Ok(FixedPointArray::from_exact(&values))
}
