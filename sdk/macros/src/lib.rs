//! The attributes and derives of `wasmill-sdk`, whose docs are the guide to them.
//!
//! Each leaves the author's code as it is, and adds a manifest entry and an export beside it.

/// `quote!`, but with local variables that can't collide with the author's names.
macro_rules! hygienic {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}

mod aggregate;
mod derive;
mod methods;
mod options;
mod overload;
mod params;
mod returns;
mod scalar;
mod state;
mod types;

use proc_macro::TokenStream;
use syn::{Error, ImplItem, Item, parse_macro_input};

use crate::options::Options;

/// Makes a function callable from SQL, with one result for each row.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "NAME"` | The name in SQL, which several functions may share as overloads. The default is the function's own |
/// | `returns = "TYPE"` | The result's type, where Rust's doesn't settle it, as in `DECIMAL(precision(x) + 1, scale(x))` or `ARRAY<TYPE(x)>` |
/// | `N = [i32, i64]` | One overload for each of these types, in place of the type parameter `N` |
#[proc_macro_attribute]
pub fn scalar(options: TokenStream, item: TokenStream) -> TokenStream {
    annotate(options, item, scalar::scalar)
}

/// Makes a function callable from SQL, with a row for each item that it returns.
///
/// It returns `impl Iterator<Item = T>` or a collection, or a `Result` of either. It takes the
/// options of [`macro@scalar`], where `returns` is the type of one item.
#[proc_macro_attribute]
pub fn table(options: TokenStream, item: TokenStream) -> TokenStream {
    annotate(options, item, scalar::table)
}

/// Makes an `impl` block an aggregate function. Its type, which derives `Default` and `State`,
/// holds one group's state. It takes the options of [`macro@scalar`], and `migrates = [Old]`, the
/// earlier states that it converts with `From` or `TryFrom`.
///
/// | Method | Job |
/// |---|---|
/// | `add(&mut self, …)` | Takes in a row. Its parameters are the function's |
/// | `remove(&mut self, …)` | Optional. Takes back a row that was added, so that it follows a table or a frame cheaply |
/// | `merge(&mut self, other: Self)` | Optional. Takes in a later group, for session windows |
/// | `result(&self)` | The value so far |
///
/// `remove` may take any of `add`'s parameters, by name. `merge` and `result` may take those that
/// are constants or settings.
#[proc_macro_attribute]
pub fn aggregate(options: TokenStream, item: TokenStream) -> TokenStream {
    annotate(options, item, aggregate::aggregate)
}

/// Lets a struct or an enum be an aggregate's state, or a part of one.
#[proc_macro_derive(State)]
pub fn state(item: TokenStream) -> TokenStream {
    state::state(&parse_macro_input!(item)).unwrap_or_else(Error::into_compile_error).into()
}

/// Lets functions take and return a struct as a STRUCT, whose field names are in upper case.
#[proc_macro_derive(Struct)]
pub fn sql_struct(item: TokenStream) -> TokenStream {
    derive::sql_struct(&parse_macro_input!(item)).unwrap_or_else(Error::into_compile_error).into()
}

/// Keeps the item even when it is refused, so that the one error isn't buried under others.
fn annotate(
    options: TokenStream,
    item: TokenStream,
    expand: fn(Options, &Item) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    let added = syn::parse(options).and_then(|options| expand(options, &item));
    let added = added.unwrap_or_else(Error::into_compile_error);
    match &mut item {
        Item::Fn(function) => params::strip(&mut function.sig),
        Item::Impl(block) => block.items.iter_mut().for_each(|item| {
            if let ImplItem::Fn(method) = item {
                params::strip(&mut method.sig);
            }
        }),
        _ => {}
    }
    quote::quote!(#item #added).into()
}
