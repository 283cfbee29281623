//! PNG, JPEG and PNM images, as grey levels from 0 (black) to 1 (white).

use std::io::Cursor;

use image::codecs::pnm::PnmDecoder;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult};

use super::array::Array;
use crate::error::Result;
use crate::number::{Exact, format_exact};
use crate::table::cells::Scalar;
use crate::table::decimals::{Decimal, ToDecimal};
use crate::table::layout::Header;
use crate::table::{Content, ReadOptions, TableData, limits, make_corrupt_file_error};

/// A grey level, as the fraction `level / white`.
#[derive(Clone, Copy)]
struct Grey {
    level: u16,
    white: u16,
}

impl ToDecimal for Grey {
    fn decimal(self) -> Option<Decimal> {
        None
    }
}

impl Scalar for Grey {
    fn bits(self) -> u64 {
        self.level.into()
    }

    fn write(self, text: &mut String) {
        text.push_str(&format_exact(Exact::new(self.level.into(), self.white.into())));
    }
}

/// Whether the bytes after a magic number such as `P2` are image dimensions, and not a list with a unit named `P2`.
pub fn follows_pnm_magic(next: &[u8]) -> bool {
    let tokens = next.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty());
    tokens.take(2).take_while(|token| token[0] != b'#').all(|token| token.iter().all(u8::is_ascii_digit))
}

pub fn read_image(bytes: Vec<u8>, name: &str, _: &ReadOptions) -> Result<Content> {
    let make_error = |cause| make_corrupt_file_error(name, "an image", cause);
    let decoder = ImageReader::new(Cursor::new(&bytes)).with_guessed_format().map_err(Into::into);
    let decoder = decoder.and_then(ImageReader::into_decoder).map_err(make_error)?;
    let (width, height) = decoder.dimensions();
    limits::check_expansion(name, &[height as usize, width as usize], bytes.len() as u64)?;
    let mut bitmap = decode_image(decoder).map_err(make_error)?;
    let shape = vec![bitmap.height() as usize, bitmap.width() as usize];
    limits::check_shape(name, &shape)?;
    let maxval =
        PnmDecoder::new(&bytes[..]).map_or(u16::MAX, |decoder| decoder.header().maximal_sample() as u16).max(1);
    let white = maxval * (u16::MAX / maxval);
    if ![u8::MAX.into(), u16::MAX].contains(&maxval) {
        bitmap = restore_levels(bitmap, maxval);
    }
    // Composites transparent pixels over white.
    let on_white = |&[grey, alpha]: &[u16; 2]| {
        let darkness = u32::from(white.saturating_sub(grey)) * u32::from(alpha) / u32::from(u16::MAX);
        Grey { level: white - darkness as u16, white }
    };
    let greys = bitmap.into_luma_alpha16().as_chunks().0.iter().map(on_white).collect();
    Ok(Content::new(Header::Absent, shape, TableData::Image(Array::new::<Grey>(greys))))
}

/// The decoder rescales PNM samples to 8 or 16 bits with rounding. This restores them to multiples of one step.
fn restore_levels(bitmap: DynamicImage, maxval: u16) -> DynamicImage {
    let restore = |samples: &mut [u16]| {
        for sample in samples {
            let level = (f64::from(*sample) * f64::from(maxval) / f64::from(u16::MAX)).round() as u16;
            *sample = level * (u16::MAX / maxval);
        }
    };
    if bitmap.color().has_color() {
        let mut pixels = bitmap.into_rgb16();
        restore(&mut pixels);
        pixels.into()
    } else {
        let mut pixels = bitmap.into_luma16();
        restore(&mut pixels);
        pixels.into()
    }
}

fn decode_image(mut decoder: impl ImageDecoder) -> ImageResult<DynamicImage> {
    let mut decoder_limits = image::Limits::default();
    decoder_limits.max_alloc = Some(limits::BASE_EXPANDED_BYTES);
    decoder_limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut bitmap = DynamicImage::from_decoder(decoder)?;
    bitmap.apply_orientation(orientation);
    Ok(bitmap)
}
