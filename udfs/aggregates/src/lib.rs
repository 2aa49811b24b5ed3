//! The most used built-in aggregates. The others are in other modules, so that this one compiles
//! quickly when a query starts.

mod average;
mod count;
mod doubles;
mod extremes;
mod sum;
