//! Reads as much of the instructions as it takes to follow addresses and to count registers.
//!
//! An `instruction` is cut out by its `encoding` and `length`. The `decoder` finds its operands, whose widths
//! are in the tables of `shapes`. `forms` has the same prepared for speed, and with those the `scanner` goes
//! through whole kernels and leaves its `marks`.

pub(crate) mod arithmetic;
pub(crate) mod decoder;
mod encoding;
mod fields;
pub(crate) mod forms;
pub(crate) mod instruction;
mod length;
mod marks;
pub(crate) mod memory;
pub(crate) mod operand;
pub(crate) mod pc_relative;
pub(crate) mod registers;
pub(crate) mod scanner;
pub(crate) mod shapes;

pub(crate) use encoding::is_known;
