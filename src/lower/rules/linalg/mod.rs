//! Products and factorisations of matrices.

families! {
    product,
}
