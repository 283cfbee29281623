//! Converts Python's plain values to TOML values.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList};
use rheobase::model::TomlValue;

/// Converts a `bool`, `int`, `float` or `str`, or a `list` or `dict` of such values.
pub fn convert_value(object: &Bound<PyAny>) -> PyResult<TomlValue> {
    Ok(if let Ok(dict) = object.cast::<PyDict>() {
        TomlValue::from_entries(convert_entries(dict)?)
    } else if let Ok(list) = object.cast::<PyList>() {
        TomlValue::from_elements(list.iter().map(|element| convert_value(&element)).collect::<PyResult<Vec<_>>>()?)
    } else if object.is_instance_of::<PyBool>() {
        object.extract::<bool>()?.into()
    } else if object.is_instance_of::<PyInt>() {
        match object.extract::<i64>() {
            Ok(integer) => integer.into(),
            Err(_) => TomlValue::from_digits(&object.str()?.to_cow()?),
        }
    } else if object.is_instance_of::<PyFloat>() {
        // Python's digits, so that errors and summary.csv show the number as the user knows it.
        TomlValue::from_digits(&PyFloat::new(object.py(), object.extract()?).repr()?.to_cow()?)
    } else {
        TomlValue::from_escaped_text(&object.extract::<String>()?)
    })
}

/// Converts the items of a `dict` whose keys are strings.
pub fn convert_entries(dict: &Bound<PyDict>) -> PyResult<Vec<(String, TomlValue)>> {
    dict.iter().map(|(key, value)| Ok((key.extract()?, convert_value(&value)?))).collect()
}
