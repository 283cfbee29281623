//! A figure as a display list. Lengths are in points, from the top left.

use super::colours::{Colour, FOREGROUND, GREY};
use super::render::text_width;

pub type Point = [f64; 2];

/// The default font size.
pub const FONT_SIZE: f64 = 12.0;

#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn new(left: f64, top: f64, width: f64, height: f64) -> Self {
        Self { left, top, width, height }
    }

    pub fn right(self) -> f64 {
        self.left + self.width
    }

    pub fn bottom(self) -> f64 {
        self.top + self.height
    }

    pub fn centre(self) -> Point {
        [self.left + self.width / 2.0, self.top + self.height / 2.0]
    }

    /// The corners as a closed path.
    pub fn outline(self) -> Vec<Point> {
        let (left, top, right, bottom) = (self.left, self.top, self.right(), self.bottom());
        vec![[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
    }
}

/// The horizontal alignment of text. All variants are centred vertically.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Start,
    Middle,
    End,
    /// Centred, and rotated to read upwards.
    Vertical,
}

pub enum Mark {
    Line { points: Vec<Point>, width: f64 },
    Polygon(Vec<Point>),
    Text { text: String, at: Point, size: f64, anchor: Anchor },
}

/// Cells, row by row from the top, stretched over an area.
pub struct Image {
    pub area: Rect,
    pub columns: usize,
    pub cells: Vec<Colour>,
}

/// A picture that can become a PNG or an SVG.
pub struct Figure {
    pub(super) size: [f64; 2],
    /// Drawn beneath all marks.
    pub(super) images: Vec<Image>,
    pub(super) marks: Vec<(Mark, Colour)>,
}

impl Figure {
    pub(super) fn new(width: f64, height: f64) -> Self {
        Self { size: [width.ceil(), height.ceil()], images: Vec::new(), marks: Vec::new() }
    }

    pub(super) fn add_line(&mut self, points: Vec<Point>, width: f64, colour: Colour) {
        self.marks.push((Mark::Line { points, width }, colour));
    }

    pub(super) fn add_polygon(&mut self, corners: Vec<Point>, colour: Colour) {
        self.marks.push((Mark::Polygon(corners), colour));
    }

    /// Adds a marker. `marker_index` selects its shape: circle, square, triangle or diamond.
    pub(super) fn add_marker(&mut self, centre: Point, radius: f64, marker_index: usize, colour: Colour) {
        let (corners, rotation, scale) =
            [(16, 0.0, 1.0), (4, 0.125, 1.25), (3, 0.75, 1.4), (4, 0.0, 1.3)][marker_index % 4];
        let corner = |corner| offset_polar(centre, rotation + f64::from(corner) / f64::from(corners), radius * scale);
        self.add_polygon((0..corners).map(corner).collect(), colour);
    }

    /// Adds a line of small text below the picture, at the right, unless there are no `notes`.
    pub(super) fn add_footnote(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        let text = Vec::from_iter(notes).join("; ");
        if !text.is_empty() {
            self.size = [self.size[0].max(text_width(&text, 9.5) + 24.0).ceil(), self.size[1] + 14.0];
            self.add_text(&text, [self.size[0] - 12.0, self.size[1] - 12.0], Anchor::End, 9.5, GREY);
        }
        self
    }

    pub(super) fn add_label(&mut self, text: &str, position: Point, anchor: Anchor) {
        self.add_text(text, position, anchor, FONT_SIZE, FOREGROUND);
    }

    pub(super) fn add_text(&mut self, text: &str, at: Point, anchor: Anchor, size: f64, colour: Colour) {
        // Names come from user files, and XML cannot represent some characters.
        let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}");
        self.marks.push((Mark::Text { text, at, size, anchor }, colour));
    }
}

/// The point at a distance, in a direction that is given in turns, clockwise from the right.
pub fn offset_polar([x, y]: Point, turns: f64, distance: f64) -> Point {
    let (sin, cos) = (turns * std::f64::consts::TAU).sin_cos();
    [x + distance * cos, y + distance * sin]
}

/// Truncates a long `name` with an ellipsis.
pub fn truncate_label(name: &str) -> String {
    const MOST: usize = 24;
    if name.chars().count() <= MOST { name.into() } else { name.chars().take(MOST - 1).chain(['…']).collect() }
}

/// The width of the widest of some texts.
pub fn measure_max_width<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> f64 {
    texts.into_iter().map(|text| text_width(text.as_ref(), FONT_SIZE)).fold(0.0, f64::max)
}

/// Formats `value` with at most `digits` significant digits and a Unicode minus sign.
pub fn format_significant(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0;
    let is_plain = rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs());
    if is_plain { rounded.to_string() } else { format!("{rounded:e}") }.replace('-', "−")
}
