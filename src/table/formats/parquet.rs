//! Parquet. Columns are decoded lazily, so unused ones cost nothing and may have any type.

use std::sync::OnceLock;

use bytes::Bytes;
use half::f16;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::error::{Error, Result};
use crate::table::cells::{Cells, Scalar, ScalarCellsBuilder, TextCellsBuilder};
use crate::table::layout::Header;
use crate::table::{Content, TableData, limits, make_corrupt_file_error, quote_text};

/// Rows decoded at a time.
const BATCH_ROWS: usize = 1 << 14;

pub struct ParquetFile {
    /// The columns in which pandas has stored the row index.
    pub index_columns: Vec<usize>,
    reader: SerializedFileReader<Bytes>,
    row_count: usize,
    /// The maximum decompressed size of one column.
    max_column_bytes: u64,
    /// A model often reads a column twice: for the names of units, and for the edges.
    decoded_columns: Vec<OnceLock<Cells>>,
}

pub fn read_parquet(bytes: Vec<u8>, name: &str) -> Result<Content> {
    let allowed = limits::get_expanded_byte_limit(bytes.len() as u64);
    let reader = SerializedFileReader::new(Bytes::from(bytes))
        .map_err(|cause| make_corrupt_file_error(name, "Parquet", cause))?;
    let metadata = reader.metadata().file_metadata();
    let rows = metadata.num_rows() as usize;
    limits::check_shape(name, &[rows])?;
    let names: Vec<String> = metadata.schema_descr().columns().iter().map(|column| column.path().string()).collect();
    let (shape, decoded) = (vec![rows, names.len()], vec![OnceLock::new(); names.len()]);
    let index_columns = find_index_columns(metadata, &names).unwrap_or_default();
    let file =
        ParquetFile { index_columns, reader, row_count: rows, max_column_bytes: allowed, decoded_columns: decoded };
    Ok(Content::new(Header::Present(names), shape, TableData::Parquet(file)))
}

fn find_index_columns(metadata: &FileMetaData, names: &[String]) -> Option<Vec<usize>> {
    let entry = metadata.key_value_metadata()?.iter().find(|entry| entry.key == "pandas")?;
    let pandas: serde_json::Value = serde_json::from_str(entry.value.as_ref()?).ok()?;
    let listed = pandas.get("index_columns")?.as_array()?;
    Some((0..names.len()).filter(|&index| listed.iter().any(|name| *name == names[index])).collect())
}

impl ParquetFile {
    pub fn get_column(&self, index: usize, name: &str) -> Result<&Cells> {
        match self.decoded_columns[index].get() {
            Some(cells) => Ok(cells),
            None => self.decode_column(index, name).map(|cells| self.decoded_columns[index].get_or_init(|| cells)),
        }
    }

    fn decode_column(&self, index: usize, name: &str) -> Result<Cells> {
        let metadata = self.reader.metadata();
        let column = metadata.file_metadata().schema_descr().column(index);
        let make_error =
            |problem: &str| Error::input(format!("column {} of {name} {problem}", quote_text(column.name())));
        let sizes = metadata.row_groups().iter().map(|group| group.column(index).uncompressed_size() as u64);
        if sizes.fold(0, u64::saturating_add) > self.max_column_bytes {
            return Err(make_error(&format!("expands past its limit of {} bytes", self.max_column_bytes))
                .help("save the file without compression"));
        }

        use ConvertedType::*;
        let converted = column.converted_type();
        let is_plain = column.max_rep_level() == 0
            && match converted {
                NONE => matches!(column.logical_type_ref(), None | Some(LogicalType::Unknown | LogicalType::Float16)),
                UTF8 | ENUM | DECIMAL | INT_8 | INT_16 | INT_32 | INT_64 | UINT_8 | UINT_16 | UINT_32 | UINT_64 => true,
                _ => false,
            };
        let decimal = |digits: i128| format!("{digits}e-{}", column.type_scale());
        let decimal_bytes = |bytes: &[u8]| format!("{}e-{}", BigInt::from_signed_bytes_be(bytes), column.type_scale());
        let is_half = column.logical_type_ref() == Some(&LogicalType::Float16) && column.type_length() == 2;
        let cells = match (is_plain.then_some(column.physical_type()), converted) {
            (Some(Type::INT32), DECIMAL) => self.read_decimals::<Int32Type>(index, |&digits| decimal(digits.into())),
            (Some(Type::INT64), DECIMAL) => self.read_decimals::<Int64Type>(index, |&digits| decimal(digits.into())),
            (Some(Type::FIXED_LEN_BYTE_ARRAY), DECIMAL) => {
                self.read_decimals::<FixedLenByteArrayType>(index, |digits| decimal_bytes(digits.data()))
            }
            (Some(Type::BYTE_ARRAY), DECIMAL) => {
                self.read_decimals::<ByteArrayType>(index, |digits| decimal_bytes(digits.data()))
            }
            (Some(Type::FIXED_LEN_BYTE_ARRAY), _) if is_half => self
                .read_scalars::<FixedLenByteArrayType, _>(index, |bytes| {
                    f16::from_le_bytes([bytes.data()[0], bytes.data()[1]])
                }),
            (Some(Type::BOOLEAN), _) => self.read_scalars::<BoolType, _>(index, |&value| value),
            (Some(Type::INT32), UINT_32) => self.read_scalars::<Int32Type, _>(index, |&value| value as u32),
            (Some(Type::INT64), UINT_64) => self.read_scalars::<Int64Type, _>(index, |&value| value as u64),
            (Some(Type::INT32), _) => self.read_scalars::<Int32Type, _>(index, |&value| value),
            (Some(Type::INT64), _) => self.read_scalars::<Int64Type, _>(index, |&value| value),
            (Some(Type::FLOAT), _) => self.read_scalars::<FloatType, _>(index, |&value| value),
            (Some(Type::DOUBLE), _) => self.read_scalars::<DoubleType, _>(index, |&value| value),
            (Some(Type::BYTE_ARRAY), NONE | UTF8 | ENUM) => self.read_strings(index),
            _ => {
                return Err(make_error("holds dates, lists or another type that is neither text nor a plain number")
                    .help("save it as text, integers, or floats"));
            }
        };
        cells.map_err(|cause| make_corrupt_file_error(name, "Parquet", cause))
    }

    fn read_scalars<T: DataType, S: Scalar>(
        &self,
        index: usize,
        cast: impl Fn(&T::T) -> S,
    ) -> Result<Cells, ParquetError> {
        let mut cells = ScalarCellsBuilder::default();
        self.for_each_batch::<T>(index, |values| {
            cells.extend(values.iter().map(|value| value.map(&cast)));
            Ok(())
        })?;
        Ok(cells.cells)
    }

    fn read_decimals<T: DataType>(&self, index: usize, text: impl Fn(&T::T) -> String) -> Result<Cells, ParquetError> {
        let mut cells = TextCellsBuilder::default();
        self.for_each_batch::<T>(index, |values| {
            values.iter().for_each(|value| cells.push(value.map(&text).unwrap_or_default().trim_end_matches("e-0")));
            Ok(())
        })?;
        Ok(cells.finish())
    }

    fn read_strings(&self, index: usize) -> Result<Cells, ParquetError> {
        let mut cells = TextCellsBuilder::default();
        self.for_each_batch::<ByteArrayType>(index, |values| {
            for value in values {
                cells.push(value.map_or(Ok(""), |value| value.as_utf8())?);
            }
            Ok(())
        })?;
        Ok(cells.finish())
    }

    /// Calls `visit_batch` with each batch of values, with `None` for a null.
    fn for_each_batch<T: DataType>(
        &self,
        index: usize,
        mut visit_batch: impl FnMut(&[Option<&T::T>]) -> Result<(), ParquetError>,
    ) -> Result<(), ParquetError> {
        let max_definition_level = self.reader.metadata().file_metadata().schema_descr().column(index).max_def_level();
        let (mut levels, mut values, mut total) = (Vec::new(), Vec::new(), 0);
        for group in 0..self.reader.num_row_groups() {
            let mut reader = get_typed_column_reader::<T>(self.reader.get_row_group(group)?.get_column_reader(index)?);
            while total <= self.row_count {
                levels.clear();
                values.clear();
                let (rows, ..) = reader.read_records(BATCH_ROWS, Some(&mut levels), None, &mut values)?;
                if rows == 0 {
                    break;
                }
                total += rows;
                let mut values = values.iter();
                let value = |row| {
                    if levels.get(row).is_none_or(|&level: &i16| level == max_definition_level) {
                        values.next()
                    } else {
                        None
                    }
                };
                visit_batch(&Vec::from_iter((0..rows).map(value)))?;
            }
        }
        if total == self.row_count {
            Ok(())
        } else {
            Err(ParquetError::General("a column has the wrong length".into()))
        }
    }
}
