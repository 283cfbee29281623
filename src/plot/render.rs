//! Turns a figure into pixels or SVG. The font is part of the program, so a picture is the same on every machine.

use std::sync::Once;

use base64::Engine;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontTransform, register_font};

use super::colours::Colour;
use super::figure::{Anchor, Figure, Image, Mark, Point, Rect, offset_polar};
use crate::error::{Error, Result};

const FONT_FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// Pixels per point of a PNG: 300 dpi at page width.
const PNG_SCALE: u32 = 3;
/// The supersampling factor, since Plotters has integer coordinates and no antialiasing of shapes.
const SUPERSAMPLING: u32 = 2;
const SVG_UNITS_PER_POINT: f64 = 20.0;

/// The settings that differ between the bitmap and SVG back ends.
#[derive(Clone, Copy)]
struct Renderer {
    scale: f64,
    is_vector: bool,
}

fn get_font(size: f64, is_vector: bool) -> FontDesc<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| drop(register_font(FONT_FAMILY, FontStyle::Normal, dejavu::sans::regular())));
    // The back ends differ in the ratio of font size to em.
    FontDesc::new(FontFamily::Name(FONT_FAMILY), size * if is_vector { 1.24 } else { 1.164 }, FontStyle::Normal)
}

pub fn text_width(text: &str, size: f64) -> f64 {
    get_font(10.0 * size, false).box_size(text).map_or(0.0, |(width, _)| f64::from(width) / 10.0)
}

fn render_error(cause: impl std::fmt::Display) -> Error {
    Error::system(format!("cannot draw the picture: {cause}"))
}

impl Renderer {
    fn to_device_coordinates(self, point: &Point) -> (i32, i32) {
        point.map(|length| (length * self.scale).round() as i32).into()
    }

    fn draw_mark(self, backend: &mut impl DrawingBackend, (mark, [red, green, blue]): &(Mark, Colour)) -> Result<()> {
        let colour = RGBColor(*red, *green, *blue);
        let mut fill = |corners: &[Point]| {
            backend.fill_polygon(corners.iter().map(|point| self.to_device_coordinates(point)), &colour)
        };
        match mark {
            Mark::Polygon(corners) => fill(corners),
            Mark::Line { points, width } if self.is_vector => {
                let style = colour.stroke_width((width * self.scale).round() as u32);
                backend.draw_path(points.iter().map(|point| self.to_device_coordinates(point)), &style)
            }
            // Drawn per segment with round caps, since mitred joins produce spikes on a jagged line.
            Mark::Line { points, width } => points.windows(2).try_for_each(|ends| {
                let heading = (ends[1][1] - ends[0][1]).atan2(ends[1][0] - ends[0][0]) / std::f64::consts::TAU;
                let radius = (width - 1.0 / self.scale) / 2.0;
                let cap = |end: Point, first: f64| {
                    (0..=4).map(move |index| offset_polar(end, first + f64::from(index) / 8.0, radius))
                };
                fill(&Vec::from_iter(cap(ends[0], heading + 0.25).chain(cap(ends[1], heading - 0.25))))
            }),
            Mark::Text { text, at: [x, y], size, anchor } => {
                let (side, rotation) = match anchor {
                    Anchor::Start => (HPos::Left, FontTransform::None),
                    Anchor::End => (HPos::Right, FontTransform::None),
                    Anchor::Middle => (HPos::Center, FontTransform::None),
                    Anchor::Vertical => (HPos::Center, FontTransform::Rotate270),
                };
                // Neither back end centres capitals and digits on the position.
                let baseline_offset = size * if self.is_vector { 0.08 } else { 0.25 };
                let position =
                    if *anchor == Anchor::Vertical { [x + baseline_offset, *y] } else { [*x, y + baseline_offset] };
                let style = get_font(size * self.scale, self.is_vector).transform(rotation).color(&colour);
                backend.draw_text(text, &style.pos(Pos::new(side, VPos::Center)), self.to_device_coordinates(&position))
            }
        }
        .map_err(render_error)
    }
}

impl Image {
    /// Fills the image's area of `pixels`, whose rows are `width` long, by nearest-neighbour sampling.
    fn rasterize(&self, pixels: &mut [Colour], width: usize, renderer: Renderer) {
        let (left, top) = renderer.to_device_coordinates(&[self.area.left, self.area.top]);
        let (right, bottom) = renderer.to_device_coordinates(&[self.area.right(), self.area.bottom()]);
        let (x_count, y_count) = ((right - left) as usize, (bottom - top) as usize);
        for (y, line) in pixels.chunks_mut(width).skip(top as usize).take(y_count).enumerate() {
            let row = &self.cells[y * (self.cells.len() / self.columns) / y_count * self.columns..];
            for (x, pixel) in line.iter_mut().skip(left as usize).take(x_count).enumerate() {
                *pixel = row[x * self.columns / x_count];
            }
        }
    }

    /// Upscales to at least one pixel per point, since some viewers ignore `image-rendering` and interpolate.
    fn to_svg_element(&self) -> Result<String> {
        let (rows, Rect { left, top, width, height }) = (self.cells.len() / self.columns, self.area);
        let repeats = |length: f64, cells: usize| (2.0 * length / cells as f64).ceil().max(1.0) as usize;
        let (x_count, y_count) = (repeats(width, self.columns), repeats(height, rows));
        let lines = self.cells.chunks(self.columns).flat_map(|row| std::iter::repeat_n(row, y_count));
        let pixels = Vec::from_iter(lines.flatten().flat_map(|&cell| std::iter::repeat_n(cell, x_count)));
        let data = base64::engine::general_purpose::STANDARD.encode(encode_png(&pixels, self.columns * x_count)?);
        let [x, y, width, height] = [left, top, width, height].map(|length| (length * SVG_UNITS_PER_POINT).round());
        Ok(format!(
            "<image x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" preserveAspectRatio=\"none\" \
             style=\"image-rendering:pixelated\" xlink:href=\"data:image/png;base64,{data}\"/>\n"
        ))
    }
}

fn encode_png(pixels: &[Colour], width: usize) -> Result<Vec<u8>> {
    let (mut bytes, height) = (Vec::new(), pixels.len() / width);
    let encoder = PngEncoder::new_with_quality(&mut bytes, CompressionType::Default, FilterType::Up);
    encoder
        .write_image(pixels.as_flattened(), width as u32, height as u32, ExtendedColorType::Rgb8)
        .map_err(render_error)?;
    Ok(bytes)
}

impl Figure {
    /// Renders row-major pixels, at `scale` pixels per point.
    pub(super) fn render_pixels(&self, scale: u32) -> Result<Vec<Colour>> {
        let renderer = Renderer { scale: (scale * SUPERSAMPLING).into(), is_vector: false };
        let [width, height] = self.size.map(|length| (length * renderer.scale) as usize);
        let mut supersampled = vec![[255; 3]; width * height];
        self.images.iter().for_each(|image| image.rasterize(&mut supersampled, width, renderer));
        let mut backend = BitMapBackend::with_buffer(supersampled.as_flattened_mut(), (width as u32, height as u32));
        self.marks.iter().try_for_each(|mark| renderer.draw_mark(&mut backend, mark))?;
        drop(backend);
        let mean = |([a, b], [c, d]): (&[Colour; 2], &[Colour; 2])| {
            [0, 1, 2].map(|channel| {
                ((u16::from(a[channel]) + u16::from(b[channel]) + u16::from(c[channel]) + u16::from(d[channel])) / 4)
                    as u8
            })
        };
        let pairs = supersampled.chunks(2 * width).map(|lines| lines.split_at(width));
        Ok(pairs.flat_map(|(upper, lower)| upper.as_chunks().0.iter().zip(lower.as_chunks().0)).map(mean).collect())
    }

    /// The bytes of a PNG file.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        encode_png(&self.render_pixels(PNG_SCALE)?, self.size[0] as usize * PNG_SCALE as usize)
    }

    /// The contents of an SVG file, with labels as text elements.
    pub fn to_svg(&self) -> Result<String> {
        let (renderer, mut drawn, [width, height]) =
            (Renderer { scale: SVG_UNITS_PER_POINT, is_vector: true }, String::new(), self.size);
        let (across, down) = renderer.to_device_coordinates(&self.size);
        let mut backend = SVGBackend::with_string(&mut drawn, (across as u32, down as u32));
        self.marks.iter().try_for_each(|mark| renderer.draw_mark(&mut backend, mark))?;
        drop(backend);
        // Replace Plotters' header line, which would give the size in device units rather than points.
        let (_, marks) = drawn.split_once('\n').unwrap_or_default();
        let images = self.images.iter().map(Image::to_svg_element).collect::<Result<String>>()?;
        Ok(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" width=\"{width}\" \
             height=\"{height}\" viewBox=\"0 0 {across} {down}\" stroke-linejoin=\"round\" stroke-linecap=\"round\">\n\
             <rect width=\"{across}\" height=\"{down}\" fill=\"white\"/>\n{images}{marks}"
        ))
    }
}
