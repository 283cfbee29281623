//! `training.h5`: the learning curves and, for two inputs, the data to plot in the input plane.

use std::path::Path;

use hdf5::File;
use serde::{Deserialize, Serialize};

use super::file::{
    convert_read_error, read_attribute, read_dataset, to_hdf5_string, write_attribute, write_dataset, write_file,
};
use super::source::FileReader;
use crate::error::{Error, Result};

const FORMAT: &str = "rheobase-training";
const FORMAT_VERSION: u32 = 1;

/// The plottable results of a training run.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainingRecord {
    /// The name of the learning rule.
    pub rule: String,
    /// Each curve's name, and its value for each completed epoch.
    pub curves: Vec<(String, Vec<f64>)>,
    /// Present only if there are two inputs.
    pub plane: Option<InputPlane>,
}

/// The training examples and what was learned, in the data's own units.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InputPlane {
    /// The names of the inputs.
    pub axes: [String; 2],
    /// Empty where examples have no class.
    pub classes: Vec<String>,
    /// The inputs of each example.
    pub points: Vec<[f64; 2]>,
    /// The index in `classes` of each example, if there are any.
    pub labels: Vec<u32>,
    /// For each output unit connected directly to the inputs, the a, b and c of its boundary a·x + b·y = c.
    pub lines: Vec<[f64; 3]>,
    /// The weights of each unit of a Kohonen map.
    pub centres: Vec<[f64; 2]>,
}

/// All strings, as JSON in a byte array, because HDF5 can crash on corrupt variable-length strings.
#[derive(Serialize, Deserialize)]
struct Header {
    rule: String,
    curves: Vec<String>,
    axes: Option<[String; 2]>,
    classes: Vec<String>,
}

impl TrainingRecord {
    /// Whether the file at `path` is a training record.
    pub fn is_training_file(path: impl AsRef<Path>) -> bool {
        FileReader::open(path.as_ref())
            .and_then(|source| source.read(|view| Ok(view.file.link_exists("curves"))))
            .unwrap_or(false)
    }

    /// Reads the whole file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let source = FileReader::open(path)?;
        if !source.read(|view| Ok(view.file.link_exists("curves")))? {
            return Err(Error::input(format!("{} is not the record of a training", path.display()))
                .help("`rheobase train` writes one, as training.h5"));
        } else if source.read(|view| read_attribute::<u32>(&view.file, "format_version"))? > FORMAT_VERSION {
            return Err(Error::input(format!("a later release of rheobase wrote {}", path.display())).help("upgrade"));
        }
        source.read(|view| Self::read(&view.file))
    }

    fn read(file: &File) -> hdf5::Result<Self> {
        fn read_rows<const N: usize>(file: &File, name: &str) -> hdf5::Result<Vec<[f64; N]>> {
            Ok(read_dataset::<f64>(&file.dataset(name)?)?.as_chunks().0.to_vec())
        }
        let header = serde_json::from_slice(&read_dataset::<u8>(&file.dataset("header")?)?);
        let Header { rule, curves, axes, classes } = header.map_err(|_| "its header is not valid")?;
        let curve = |name: String| read_dataset(&file.dataset(&format!("curves/{name}"))?).map(|values| (name, values));
        let plane = |axes| -> hdf5::Result<InputPlane> {
            let (points, labels) =
                (read_rows(file, "plane/points")?, read_dataset::<u32>(&file.dataset("plane/labels")?)?);
            let expected_count = if classes.is_empty() { 0 } else { points.len() };
            if labels.len() != expected_count || labels.iter().any(|&label| label as usize >= classes.len()) {
                return Err("its labels do not match its points".into());
            }
            let (lines, centres) = (read_rows(file, "plane/lines")?, read_rows(file, "plane/centres")?);
            Ok(InputPlane { axes, classes, points, labels, lines, centres })
        };
        let curves = curves.into_iter().map(curve).collect::<hdf5::Result<_>>()?;
        Ok(Self { rule, curves, plane: axes.map(plane).transpose()? })
    }

    /// Writes the file at `path`. Errors report it as `name`.
    pub(crate) fn save(&self, path: &Path, name: &Path) -> Result<()> {
        write_file(path, name, |file| self.write(file).map_err(|error| convert_read_error(name, &error)))
    }

    fn write(&self, file: &File) -> hdf5::Result<()> {
        write_attribute(file, "format", to_hdf5_string(FORMAT))?;
        write_attribute(file, "format_version", FORMAT_VERSION)?;
        let header = Header {
            rule: self.rule.clone(),
            curves: self.curves.iter().map(|(name, _)| name.clone()).collect(),
            axes: self.plane.as_ref().map(|plane| plane.axes.clone()),
            classes: self.plane.as_ref().map(|plane| plane.classes.clone()).unwrap_or_default(),
        };
        let header = serde_json::to_vec(&header).map_err(|error| error.to_string())?;
        write_dataset(file, "header", &[header.len()], &header)?;
        {
            let curves = file.create_group("curves")?;
            self.curves.iter().try_for_each(|(name, values)| write_dataset(&curves, name, &[values.len()], values))?;
        }
        if let Some(InputPlane { points, labels, lines, centres, .. }) = &self.plane {
            let plane = file.create_group("plane")?;
            write_dataset(&plane, "points", &[points.len(), 2], points.as_flattened())?;
            write_dataset(&plane, "labels", &[labels.len()], labels)?;
            write_dataset(&plane, "lines", &[lines.len(), 3], lines.as_flattened())?;
            write_dataset(&plane, "centres", &[centres.len(), 2], centres.as_flattened())?;
        }
        Ok(())
    }
}
