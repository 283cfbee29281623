//! Widening sums of products of integers, for which x86 has instructions that portable vectors lack.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use fearless_simd::{i32x16, i64x8, prelude::*};

/// Adds the 32 products of `a` and `b` to the lanes of `sums`, two to each, wrapping.
#[inline(always)]
pub fn add_products<S: Simd>(simd: S, sums: i32x16<S>, a: &[i16; 32], b: &[i16; 32]) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return sums + i32x16::load_array(simd, pairs_avx512(avx512, a, b));
    } else if let Some(avx2) = simd.level().as_avx2() {
        return sums + i32x16::load_array(simd, pairs_avx2(avx2, a, b));
    }
    let product = |index: usize| i32::from(a[index]) * i32::from(b[index]);
    sums + i32x16::from_fn(simd, |lane| product(lane).wrapping_add(product(lane + 16)))
}

/// Adds the 16 products of the 32-bit integers `a` and `b` to the lanes of `sums`, two to each, wrapping.
#[inline(always)]
pub fn add_wide_products<S: Simd>(simd: S, sums: i64x8<S>, a: &[i32; 16], b: &[i32; 16]) -> i64x8<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return sums + i64x8::load_array(simd, wide_pairs_avx512(avx512, a, b));
    } else if let Some(avx2) = simd.level().as_avx2() {
        return sums + i64x8::load_array(simd, wide_pairs_avx2(avx2, a, b));
    }
    let product = |index: usize| i64::from(a[index]) * i64::from(b[index]);
    sums + i64x8::from_fn(simd, |lane| product(lane).wrapping_add(product(lane + 8)))
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn wide_pairs_avx512(_avx512: Avx512, a: &[i32; 16], b: &[i32; 16]) -> [i64; 8] {
        let (a, b): (__m512i, __m512i) = (bytemuck::cast(*a), bytemuck::cast(*b));
        let odd = _mm512_mul_epi32(_mm512_srli_epi64::<32>(a), _mm512_srli_epi64::<32>(b));
        bytemuck::cast(_mm512_add_epi64(_mm512_mul_epi32(a, b), odd))
    }
);

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn wide_pairs_avx2(_avx2: Avx2, a: &[i32; 16], b: &[i32; 16]) -> [i64; 8] {
        let (mut a, b): ([__m256i; 2], [__m256i; 2]) = (bytemuck::cast(*a), bytemuck::cast(*b));
        for (a, b) in a.iter_mut().zip(b) {
            let odd = _mm256_mul_epi32(_mm256_srli_epi64::<32>(*a), _mm256_srli_epi64::<32>(b));
            *a = _mm256_add_epi64(_mm256_mul_epi32(*a, b), odd);
        }
        bytemuck::cast(a)
    }
);

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn pairs_avx512(_avx512: Avx512, a: &[i16; 32], b: &[i16; 32]) -> [i32; 16] {
        bytemuck::cast(_mm512_madd_epi16(bytemuck::cast(*a), bytemuck::cast(*b)))
    }
);

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn pairs_avx2(_avx2: Avx2, a: &[i16; 32], b: &[i16; 32]) -> [i32; 16] {
        let (a, b): ([__m256i; 2], [__m256i; 2]) = (bytemuck::cast(*a), bytemuck::cast(*b));
        bytemuck::cast([_mm256_madd_epi16(a[0], b[0]), _mm256_madd_epi16(a[1], b[1])])
    }
);
