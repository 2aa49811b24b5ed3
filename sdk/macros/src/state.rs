//! `#[derive(State)]`, which saves a struct's fields in order, and an enum's after the number of
//! their variant.

use proc_macro2::{Literal, Span, TokenStream};
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Field, Fields};

use crate::derive::header;
use crate::overload::docs;
use crate::types::show;

/// A struct, or one variant of an enum.
struct Shape<'a> {
    path: TokenStream,
    fields: &'a Fields,
}

pub fn state(input: &DeriveInput) -> syn::Result<TokenStream> {
    let refuse = |cause| Err(Error::new(input.ident.span(), cause));
    let (shapes, layout, save, load) = match &input.data {
        Data::Struct(data) => {
            let shape = Shape { path: hygienic!(Self), fields: &data.fields };
            let (layout, save, load) = (shape.layout(), shape.save(None), shape.load());
            (vec![shape], layout, save, hygienic!(::core::option::Option::Some(#load)))
        }
        Data::Enum(data) if (1..=256).contains(&data.variants.len()) => {
            let (mut shapes, mut layouts) = (Vec::new(), Vec::new());
            for syn::Variant { ident, fields, .. } in &data.variants {
                let shape = Shape { path: hygienic!(Self::#ident), fields };
                let (name, layout) = (ident.unraw().to_string(), shape.layout());
                layouts.push(match fields {
                    Fields::Unit => hygienic!(Plain(#name)),
                    _ => hygienic!(Plain(#name), #layout),
                });
                shapes.push(shape);
            }
            let numbers = || (0..=u8::MAX).map(Literal::u8_suffixed);
            let save = shapes.iter().zip(numbers()).map(|(shape, n)| shape.save(Some(n))).collect();
            let (numbers, loads) = (numbers(), shapes.iter().map(Shape::load));
            let load = hygienic! {
                match <u8 as ::wasmill_sdk::State>::load(bytes)? {
                    #(#numbers => ::core::option::Option::Some(#loads),)*
                    _ => ::core::option::Option::None,
                }
            };
            (shapes, list("enum {", layouts, "}"), save, load)
        }
        Data::Enum(_) => return refuse("an enum in a state has from 1 to 256 variants"),
        Data::Union(_) => return refuse("a state is a struct or an enum"),
    };
    let fields = || shapes.iter().flat_map(|shape| shape.fields);
    fields().try_for_each(check_attributes)?;
    let types: Vec<_> = fields().filter(|field| !is_serde(field)).map(|f| &f.ty).collect();
    let head = header(input, input.generics.clone(), &types, hygienic!(::wasmill_sdk::State));
    let docs = docs(&input.attrs);
    Ok(hygienic! {
        #head {
            const LAYOUT: ::wasmill_sdk::runtime::Text = {
                use ::wasmill_sdk::runtime::Text::{Join, Plain};
                #layout
            };
            const DOCS: &'static str = #docs;

            #[inline]
            fn save(&self, out: &mut ::std::vec::Vec<u8>) {
                match self { #save }
            }

            #[inline]
            fn load(bytes: &mut &[u8]) -> ::core::option::Option<Self> {
                #load
            }
        }
    })
}

impl Shape<'_> {
    /// It leaves out the type's own name, which changes when an author keeps an earlier state.
    fn layout(&self) -> TokenStream {
        let fields = self.fields.iter().map(|field @ Field { ident, ty, .. }| {
            let label = ident.as_ref().map_or(String::new(), |name| format!("{}: ", name.unraw()));
            if is_serde(field) {
                let ty = format!("serde({})", without_paths(&show(ty)));
                return hygienic!(Plain(#label), Plain(#ty));
            }
            hygienic!(Plain(#label), <#ty as ::wasmill_sdk::State>::LAYOUT)
        });
        match self.fields {
            Fields::Named(_) => list("{", fields, "}"),
            _ => list("(", fields, ")"),
        }
    }

    /// The arm of a `match` that saves it.
    fn save(&self, number: Option<Literal>) -> TokenStream {
        let (path, members, number) = (&self.path, self.fields.members(), number.iter());
        let local = |at| format_ident!("field{at}", span = Span::mixed_site());
        let locals: Vec<_> = (0..self.fields.len()).map(local).collect();
        let saves = self.fields.iter().map(|field| match is_serde(field) {
            true => hygienic!(::wasmill_sdk::runtime::save_serde),
            false => hygienic!(::wasmill_sdk::State::save),
        });
        hygienic! {
            #path { #(#members: #locals),* } => {
                #(out.push(#number);)*
                #(#saves(#locals, out);)*
            }
        }
    }

    fn load(&self) -> TokenStream {
        let (path, members) = (&self.path, self.fields.members());
        let loads = self.fields.iter().map(|field| match is_serde(field) {
            true => hygienic!(::wasmill_sdk::runtime::load_serde),
            false => hygienic!(::wasmill_sdk::State::load),
        });
        hygienic!(#path { #(#members: #loads(bytes)?),* })
    }
}

fn attributes(field: &Field) -> impl Iterator<Item = &syn::Attribute> {
    field.attrs.iter().filter(|attribute| attribute.path().is_ident("state"))
}

fn check_attributes(field: &Field) -> syn::Result<()> {
    let is_known =
        |it: &&syn::Attribute| it.parse_args::<syn::Ident>().is_ok_and(|it| it == "serde");
    let unknown = attributes(field).find(|attribute| !is_known(attribute));
    unknown.map_or(Ok(()), |attribute| Err(Error::new_spanned(attribute, "write #[state(serde)]")))
}

fn is_serde(field: &Field) -> bool {
    attributes(field).next().is_some()
}

/// `Vec<tdigest::TDigest>` as `Vec<TDigest>`, so that a `use` does not change a layout.
fn without_paths(ty: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let (paths, last) = ty.rsplit_once("::").unwrap_or(("", ty));
    paths.split("::").map(|part| part.trim_end_matches(is_in_name)).chain([last]).collect()
}

/// An expression for the text of these items, with commas between them.
pub fn list(open: &str, items: impl IntoIterator<Item = TokenStream>, close: &str) -> TokenStream {
    let items = items.into_iter().enumerate().map(|(at, item)| match at {
        0 => item,
        _ => hygienic!(Plain(", "), #item),
    });
    hygienic!(Join(&[Plain(#open), #(#items,)* Plain(#close)]))
}
