//! Operators that combine or order the elements along axes.

families! {
    calculus,
    cumulative,
    extreme,
    histogram,
    norm,
    order,
    reduction,
    search,
    segment,
    statistics,
    unique,
}
