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
mod process;
mod returns;
mod scalar;
mod state;
mod stateful;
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
/// | `volatile` | The function may read the clock, and its random bits are never the same twice |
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

/// Makes an `impl` block a process function: a state machine for each key, with a timer, that emits any
/// number of rows. Its type derives `Default` and `State`. It takes the options of [`macro@aggregate`].
///
/// | Method | Job |
/// |---|---|
/// | `row(&mut self, cx: &mut Context<T>, …)` | Takes in a row. Its further parameters are the function's |
/// | `timer(&mut self, cx: &mut Context<T>)` | Optional. Is called when the key's timer fires |
///
/// `timer` may take those of `row`'s parameters that are constants, settings or resources, by name.
#[proc_macro_attribute]
pub fn process(options: TokenStream, item: TokenStream) -> TokenStream {
    annotate(options, item, process::process)
}

/// Lets a struct or an enum be the state of an aggregate or a process function, or a part of one. A
/// field that is marked `#[state(serde)]` is stored by its `Serialize` and `Deserialize`.
#[proc_macro_derive(State, attributes(state))]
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
