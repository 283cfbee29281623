//! `f32` matrix products, using the `gemm` crate.

/// Rows of weights and of sums are padded to a multiple of this.
pub const LANES: usize = 16;

/// A strided matrix view of a slice.
#[derive(Clone, Copy)]
pub struct MatrixView<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> MatrixView<'a> {
    pub fn new(values: &'a [f32], shape: [usize; 2], row_stride: usize) -> Self {
        assert!(shape[1] <= row_stride && shape[0] * row_stride <= values.len());
        Self { values, shape, strides: [row_stride, 1] }
    }

    pub fn transposed(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    pub fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.strides[0]..][..self.shape[1]]
    }
}

/// Adds `a · b` to `sums`, whose rows are `stride` apart.
pub fn add_product(sums: &mut [f32], stride: usize, a: MatrixView, b: MatrixView) {
    let ([rows, depth], columns) = (a.shape, b.shape[1]);
    assert!(depth == b.shape[0] && columns <= stride && rows * stride <= sums.len());
    let ([a_row, a_column], [b_row, b_column]) = (a.strides.map(|s| s as isize), b.strides.map(|s| s as isize));
    let (destination, a, b) = (sums.as_mut_ptr(), a.values.as_ptr(), b.values.as_ptr());
    let (stride, threads) = (stride as isize, gemm::Parallelism::None);
    // SAFETY: the assertions here and in `MatrixView::new` keep all three matrices within their slices.
    unsafe {
        gemm::gemm(
            rows,
            columns,
            depth,
            destination,
            1,
            stride,
            true,
            a,
            a_column,
            a_row,
            b,
            b_column,
            b_row,
            1.0,
            1.0,
            false,
            false,
            false,
            threads,
        );
    }
}
