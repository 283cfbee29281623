//! The Parquet writer.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::ColumnKind;
use crate::number::{Exact, format_exact, to_f64};

const GROUP_ROWS: usize = 1 << 20;

pub struct Writer<W: Write + Send> {
    file: SerializedFileWriter<W>,
    storages: Vec<ColumnStorage>,
    /// The rows of the next row group, by column.
    pending_columns: Vec<Vec<i64>>,
}

/// How a column is stored: in the simplest lossless type.
enum ColumnStorage {
    Names(Vec<ByteArray>),
    Integer,
    Float { denominator: i128 },
    Text { denominator: i128 },
}

impl ColumnStorage {
    fn from_kind(kind: &ColumnKind) -> Self {
        match *kind {
            ColumnKind::Names(ref names) => Self::Names(names.iter().map(|name| name.as_str().into()).collect()),
            ColumnKind::Numbers { denominator: 1, .. } => Self::Integer,
            ColumnKind::Numbers { denominator, largest } => {
                // A decimal of up to 15 digits is the shortest decimal of the float nearest to it.
                let scale = (0..=38).map(|places| 10i128.pow(places)).find(|scale| scale % denominator == 0);
                let digits = scale.and_then(|scale| (scale / denominator).checked_mul(largest.into()));
                let fits_float = digits.is_some_and(|digits| digits < 10i128.pow(f64::DIGITS));
                if fits_float { Self::Float { denominator } } else { Self::Text { denominator } }
            }
        }
    }

    fn build_field(&self, name: &str) -> Result<Arc<Type>, ParquetError> {
        let (physical, converted) = match self {
            Self::Names(_) | Self::Text { .. } => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
            Self::Integer => (Physical::INT64, ConvertedType::NONE),
            Self::Float { .. } => (Physical::DOUBLE, ConvertedType::NONE),
        };
        let field = Type::primitive_type_builder(name, physical).with_converted_type(converted);
        field.with_repetition(Repetition::REQUIRED).build().map(Arc::new)
    }

    fn write_column(&self, values: &[i64], out: &mut SerializedColumnWriter) -> Result<(), ParquetError> {
        match *self {
            Self::Names(ref names) => {
                write_converted::<ByteArrayType>(values, out, |index| names[index as usize].clone())
            }
            Self::Integer => write_converted::<Int64Type>(values, out, |value| value),
            Self::Float { denominator } => {
                write_converted::<DoubleType>(values, out, |numerator| to_f64(numerator.into(), denominator))
            }
            Self::Text { denominator } => write_converted::<ByteArrayType>(values, out, |numerator| {
                format_exact(Exact::new(numerator.into(), denominator)).into_bytes().into()
            }),
        }
    }
}

fn write_converted<T: DataType>(
    values: &[i64],
    out: &mut SerializedColumnWriter,
    convert: impl Fn(i64) -> T::T,
) -> Result<(), ParquetError> {
    for batch in values.chunks(1 << 12) {
        out.typed::<T>().write_batch(&batch.iter().map(|&value| convert(value)).collect::<Vec<_>>(), None, None)?;
    }
    Ok(())
}

/// Preserves the kind of an I/O error, such as a full disk or a closed pipe.
fn to_io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

impl<W: Write + Send> Writer<W> {
    pub fn new(out: W, columns: &[(&str, ColumnKind)]) -> io::Result<Self> {
        let storages: Vec<ColumnStorage> = columns.iter().map(|(_, kind)| ColumnStorage::from_kind(kind)).collect();
        let fields = columns.iter().zip(&storages).map(|((name, _), storage)| storage.build_field(name));
        let schema = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?).build()?;
        // The default page is too small for a dictionary of a whole brain's ids.
        let properties =
            WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_page_size_limit(16 << 20);
        let file = SerializedFileWriter::new(out, schema.into(), properties.build().into()).map_err(to_io_error)?;
        Ok(Self { file, storages, pending_columns: vec![Vec::new(); columns.len()] })
    }

    pub fn write_rows(&mut self, columns: &[&[i64]]) -> io::Result<()> {
        let (mut start, rows) = (0, columns.first().map_or(0, |column| column.len()));
        while start < rows {
            let end = rows.min(start + GROUP_ROWS - self.pending_columns[0].len());
            for (pending, column) in self.pending_columns.iter_mut().zip(columns) {
                pending.extend_from_slice(&column[start..end]);
            }
            if self.pending_columns[0].len() == GROUP_ROWS {
                self.write_group().map_err(to_io_error)?;
            }
            start = end;
        }
        Ok(())
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for (storage, pending) in self.storages.iter().zip(&mut self.pending_columns) {
            let mut column = group.next_column()?.expect("the schema has a field for each storage");
            storage.write_column(pending, &mut column)?;
            column.close()?;
            pending.clear();
        }
        group.close().map(drop)
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.pending_columns.iter().any(|pending| !pending.is_empty()) {
            self.write_group().map_err(to_io_error)?;
        }
        self.file.into_inner().map_err(to_io_error)
    }
}
