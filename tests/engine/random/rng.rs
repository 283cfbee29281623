//! Seeded choices, and values in every form that a model file takes.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

pub struct TestRng(Xoshiro256PlusPlus);

impl TestRng {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn sample_bool(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub fn sample_below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    pub fn choose_item<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).unwrap().clone()
    }

    /// One of some words that are set apart by spaces.
    pub fn choose_word(&mut self, words: &str) -> String {
        self.choose_item(&words.split(' ').collect::<Vec<_>>()).into()
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.0);
    }

    /// At least one unit of a population, in any order.
    pub fn sample_units(&mut self, size: usize) -> Vec<u32> {
        let mut units: Vec<u32> = (0..size as u32).collect();
        self.shuffle(&mut units);
        units.truncate(1 + self.sample_below(size.min(100)));
        units
    }

    /// A TOML list.
    pub fn generate_list(&mut self, length: usize, mut item: impl FnMut(&mut Self) -> String) -> String {
        format!("[{}]", (0..length).map(|_| item(self)).collect::<Vec<_>>().join(", "))
    }

    /// Nested lists of some of the words.
    pub fn generate_array(&mut self, shape: &[usize], words: &str) -> String {
        match shape {
            [] => self.choose_word(words),
            [side, rest @ ..] => self.generate_list(*side, |dice| dice.generate_array(rest, words)),
        }
    }

    /// One of the numbers for all units, or one for each, listed or drawn; or else one of the other `draws`.
    pub fn generate_value(&mut self, size: usize, numbers: &str, draws: &[&str]) -> String {
        match self.sample_below(7) {
            0 if size < 300 => self.generate_array(&[size], numbers),
            1 => format!("{{ choice = {} }}", self.generate_array(&[3], numbers)),
            2 if !draws.is_empty() => self.choose_item(draws).into(),
            _ => self.choose_word(numbers),
        }
    }
}
