//! Input accumulators: the only interface from synapses to units.

use bytemuck::Pod;

use super::RowElement;
use crate::simd::Aligned;

/// The element type of an accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ElementType {
    I32,
    I64,
    F32,
}

impl ElementType {
    /// The size of one element.
    pub fn size_in_bytes(self) -> usize {
        if self == Self::I64 { 8 } else { 4 }
    }
}

/// Evaluates an expression with a type name bound to the [`SumElement`] of an [`ElementType`].
macro_rules! by_width {
    ($width:expr, $T:ident => $body:expr) => {
        match $width {
            $crate::signal::ElementType::I32 => {
                type $T = i32;
                $body
            }
            $crate::signal::ElementType::I64 => {
                type $T = i64;
                $body
            }
            $crate::signal::ElementType::F32 => {
                type $T = f32;
                $body
            }
        }
    };
}
pub(crate) use by_width;

/// One sum for each unit.
#[allow(missing_docs)]
pub enum Accumulator {
    I32(Aligned<i32>),
    I64(Aligned<i64>),
    F32(Aligned<f32>),
}

impl Accumulator {
    /// Zeros.
    pub fn new(element_type: ElementType, slots: usize) -> Self {
        match element_type {
            ElementType::I32 => Self::I32(Aligned::zeroed_prefaulted(slots)),
            ElementType::I64 => Self::I64(Aligned::zeroed_prefaulted(slots)),
            ElementType::F32 => Self::F32(Aligned::zeroed_prefaulted(slots)),
        }
    }

    /// The type of the elements.
    #[inline(always)]
    pub fn element_type(&self) -> ElementType {
        match self {
            Self::I32(_) => ElementType::I32,
            Self::I64(_) => ElementType::I64,
            Self::F32(_) => ElementType::F32,
        }
    }

    /// Sets some sums to zero.
    #[inline(always)]
    pub fn clear(&mut self, slots: std::ops::Range<usize>) {
        by_width!(self.element_type(), T => T::downcast_mut(self)[slots].fill(T::default()))
    }

    /// Whether some sums are all zero.
    #[inline(always)]
    pub fn is_zero(&self, slots: std::ops::Range<usize>) -> bool {
        by_width!(self.element_type(), T => T::downcast(self)[slots].iter().fold(true, |zero, &sum| zero & (sum == T::default())))
    }

    /// Adds `sign` times all of `other` to the sums from `first` on.
    #[inline(always)]
    pub fn add_scaled(&mut self, first: usize, sign: i64, other: &Accumulator) {
        by_width!(self.element_type(), T => {
            for (sum, &term) in T::downcast_mut(self)[first..].iter_mut().zip(T::downcast(other).iter()) {
                *sum = sum.plus(term.times(T::from_i64(sign)));
            }
        })
    }
}

/// An accumulator element. Integers wrap: the denominator ensures that the final sum fits, even if partial sums
/// overflow.
#[allow(missing_docs)]
pub trait SumElement: Pod + Default + PartialEq + Send + Sync {
    /// The output type of the non-binary sources of such a sum.
    type Value: RowElement;
    const ELEMENT_TYPE: ElementType;
    fn downcast(sums: &Accumulator) -> &Aligned<Self>;
    fn downcast_mut(sums: &mut Accumulator) -> &mut Aligned<Self>;
    fn from_i64(number: i64) -> Self;
    fn from_output(value: Self::Value) -> Self;
    fn from_f64(number: f64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! sum {
    ($T:ty, $variant:ident, $Value:ty, $plus:path, $times:path) => {
        #[allow(clippy::unnecessary_cast)]
        impl SumElement for $T {
            type Value = $Value;
            const ELEMENT_TYPE: ElementType = ElementType::$variant;

            #[inline(always)]
            fn downcast(sums: &Accumulator) -> &Aligned<Self> {
                let Accumulator::$variant(sums) = sums else { unreachable!("the plan gives a port one width") };
                sums
            }

            #[inline(always)]
            fn downcast_mut(sums: &mut Accumulator) -> &mut Aligned<Self> {
                let Accumulator::$variant(sums) = sums else { unreachable!("the plan gives a port one width") };
                sums
            }

            #[inline(always)]
            fn from_i64(number: i64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn from_output(value: $Value) -> Self {
                value as Self
            }

            #[inline(always)]
            fn from_f64(number: f64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    };
}

sum!(i32, I32, i64, i32::wrapping_add, i32::wrapping_mul);
sum!(i64, I64, i64, i64::wrapping_add, i64::wrapping_mul);
sum!(f32, F32, f32, std::ops::Add::add, std::ops::Mul::mul);
