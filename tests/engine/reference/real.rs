//! Numbers that stay exact until a float enters them.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Sub};

use num_traits::Zero;
use rheobase::internals::number::{Exact, FixedPointArray, exact_to_f64};

#[derive(Clone, Copy, Debug)]
pub enum Real {
    Exact(Exact),
    Float(f64),
}

impl Real {
    pub const ZERO: Self = Self::from_integer(0);

    pub const fn from_integer(number: i128) -> Self {
        Self::Exact(Exact::new_raw(number, 1))
    }

    pub fn from_element(numbers: &FixedPointArray, index: usize) -> Self {
        Self::Exact(numbers.get_exact(index))
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Exact(exact) => exact_to_f64(exact),
            Self::Float(value) => value,
        }
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Exact(exact) if exact.is_zero())
    }

    pub fn sqrt(self) -> Self {
        if let Self::Exact(square) = self {
            let root = Exact::new(square.numer().isqrt(), square.denom().isqrt());
            if root * root == square {
                return Self::Exact(root);
            }
        }
        Self::Float(self.to_f64().sqrt())
    }

    /// Gives the engine the benefit of the doubt that rounding leaves: moves the number up or down by `slack`.
    pub fn shift_by_tolerance(self, up: bool, slack: f64) -> Self {
        if slack == 0.0 { self } else { self + Self::Float(if up { slack } else { -slack }) }
    }

    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Exact(a), Self::Exact(b)) => a.cmp(&b),
            _ => self.to_f64().partial_cmp(&other.to_f64()).unwrap(),
        }
    }

    pub fn is_on(self) -> bool {
        self.compare(Self::ZERO).is_gt()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Real {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                match (self, other) {
                    (Self::Exact(a), Self::Exact(b)) => Self::Exact(a.$method(b)),
                    _ => Self::Float(self.to_f64().$method(other.to_f64())),
                }
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
