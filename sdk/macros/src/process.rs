//! `#[process]`.

use proc_macro2::{Span, TokenStream};
use syn::{Error, Item, Signature, Type};

use crate::methods::{ROW, TIMER};
use crate::options::Options;
use crate::overload::nameable;
use crate::params::{Param, Params, per_row, typed};
use crate::stateful::{Stateful, borrowed, change};
use crate::types::{self, unwrap};

pub fn process(options: Options, item: &Item) -> syn::Result<TokenStream> {
    let Item::Impl(block @ syn::ItemImpl { trait_: None, .. }) = item else {
        let cause = "#[process] goes on the state's own `impl` block, which has `row`";
        return Err(Error::new(Span::call_site(), cause));
    };
    let (state, row) = (&*block.self_ty, ROW.require(block, "a process function")?);
    let emitted = emitted_by(row)?;
    types::check_result(emitted)?;
    let returns = nameable(emitted);

    let inputs = row.inputs.iter().skip(2).cloned().collect();
    let params = &Params::of(&Signature { inputs, ..row.clone() })?;
    params.refuse_sequence()?;
    let (read_all, all) = (per_row(params.0.iter()), Vec::from_iter(&params.0));
    let on_row = change(state, row, hygienic!(context,), &all);
    let on_timer = match TIMER.find(block)? {
        Some(timer) => {
            emitted_by(timer)?;
            let fixed = borrowed(timer, 1, ("row", params), Param::is_fixed)?;
            let (read, call) =
                (per_row(fixed.iter().copied()), change(state, timer, hygienic!(context,), &fixed));
            hygienic!(#read #call)
        }
        None => hygienic!(::core::result::Result::Ok(())),
    };

    let run = hygienic! {
        let mut turn = __rt::Turn::<#returns>::default();
        __rt::Groups::fold(groups, batch, results, #[inline(always)] |key, row, act| match act {
            __rt::Action::Add if turn.defers(key, batch, row) => ::core::result::Result::Ok(()),
            __rt::Action::Add => {
                #read_all
                turn.row(key, (batch, row), |state, context| { #on_row })
            }
            __rt::Action::Remove => turn.timer(key, |state, context| { #on_timer }),
            __rt::Action::Merge(_) => ::core::unreachable!("the host merges no keys"),
            __rt::Action::Result(out) => turn.write(out),
        });
    };
    Stateful { kind: "process", block, params, returns, members: String::new(), run }
        .expand(options)
}

/// The `T` of the `&mut Context<T>` that a method takes first.
fn emitted_by(method: &Signature) -> syn::Result<&Type> {
    let context = typed(method).next().and_then(|first| match &*first.ty {
        Type::Reference(it) if it.mutability.is_some() => unwrap(&it.elem, "Context"),
        _ => None,
    });
    let cause = "after `self` comes `cx: &mut Context<T>`, where `T` is what the function emits";
    context.ok_or_else(|| Error::new_spanned(&method.inputs, cause))
}
