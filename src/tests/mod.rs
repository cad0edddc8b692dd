//! Tests that span all modules.

mod fuzz;
mod layers;
mod translations;
