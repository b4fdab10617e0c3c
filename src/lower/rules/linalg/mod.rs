//! Products and factorisations of matrices.

mod matrix;

families! {
    contraction,
    function,
    householder,
    lu,
    norm,
    product,
    spectral,
    triangular,
}
