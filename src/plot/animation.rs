//! Encodes equally sized figures as the frames of a GIF.

use hashbrown::HashMap;

use super::colours::{self, Colour};
use super::figure::Figure;
use crate::error::{Error, Result};

/// How long a frame is shown, in hundredths of a second. The last frame is shown longer before the loop restarts.
const FRAME_DELAY: u16 = 10;
const LAST_FRAME_DELAY: u16 = 100;

/// The colours of a sheet plot: greys and the sequential colour map. A shared palette prevents flicker.
fn build_palette() -> Vec<Colour> {
    let greys = (0..64).map(|level| colours::tint(colours::FOREGROUND, f64::from(level) / 63.0));
    greys.chain((0..192).map(|level| colours::get_sequential(f64::from(level) / 191.0))).collect()
}

pub fn encode_gif(frames: impl ExactSizeIterator<Item = Result<Figure>>) -> Result<Vec<u8>> {
    let encoding_error = |cause: gif::EncodingError| Error::system(format!("cannot make the GIF: {cause}"));
    let (palette, mut nearest, mut frames) = (build_palette(), HashMap::new(), frames.peekable());
    let [width, height] = frames.peek().and_then(|first| first.as_ref().ok()).map_or([1.0; 2], |first| first.size);
    let (width, height) = (width as u16, height as u16);
    let mut encoder = gif::Encoder::new(Vec::new(), width, height, palette.as_flattened()).map_err(encoding_error)?;
    encoder.set_repeat(gif::Repeat::Infinite).map_err(encoding_error)?;
    while let Some(figure) = frames.next() {
        let index = |colour: Colour| {
            let distance = |&entry: &u8| -> u32 {
                palette[usize::from(entry)].iter().zip(colour).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
            };
            *nearest.entry(colour).or_insert_with(|| (0..=255).min_by_key(distance).unwrap_or(0))
        };
        let buffer = figure?.render_pixels(1)?.into_iter().map(index).collect();
        let delay = if frames.len() == 0 { LAST_FRAME_DELAY } else { FRAME_DELAY };
        encoder
            .write_frame(&gif::Frame { width, height, buffer, delay, ..gif::Frame::default() })
            .map_err(encoding_error)?;
    }
    encoder.into_inner().map_err(encoding_error)
}
