//! The built-in numeric functions.

mod angle;
mod extreme;
mod geo;
mod power;
mod random;
mod round;
mod sign;
mod sphere;
mod whole;
