//! What the fuzz targets share.

mod checks;
mod fields;

pub use checks::{MAX_INFLATED, everything, patch};
pub use fields::mutate;
