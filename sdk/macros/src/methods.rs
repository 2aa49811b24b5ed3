//! Finds the methods of an aggregate or a process function, and refuses those that are misnamed or misdeclared.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Error, ImplItem, ItemImpl, Signature, Type};

use crate::overload::check_callable;
use crate::params::typed;
use crate::types::show;

pub struct Methods<'a> {
    pub add: &'a Signature,
    pub remove: Option<&'a Signature>,
    pub merge: Option<&'a Signature>,
    pub result: &'a Signature,
}

/// One of the methods that the engine calls.
pub struct Role {
    name: &'static str,
    receiver: &'static str,
    /// What follows the receiver, in an example.
    rest: &'static str,
    /// What other engines call it.
    synonyms: &'static [&'static str],
}

const ADD: Role = Role {
    name: "add",
    receiver: "&mut self",
    rest: ", value: f64)",
    synonyms: &["accumulate", "aggregate", "update"],
};
const REMOVE: Role = Role { name: "remove", synonyms: &["retract", "subtract", "undo"], ..ADD };
const MERGE: Role = Role { name: "merge", rest: ", other: Self)", synonyms: &["combine"], ..ADD };
const RESULT: Role = Role {
    name: "result",
    receiver: "&self",
    rest: ") -> f64",
    synonyms: &["evaluate", "finalize", "finish", "map"],
};
pub const ROW: Role = Role {
    name: "row",
    rest: ", cx: &mut Context<String>, value: f64)",
    synonyms: &["add", "on_row", "process", "process_element"],
    ..ADD
};
pub const TIMER: Role = Role {
    name: "timer",
    rest: ", cx: &mut Context<String>)",
    synonyms: &["on_timer", "wake"],
    ..ADD
};

impl<'a> Methods<'a> {
    pub fn of(block: &'a ItemImpl) -> syn::Result<Self> {
        let (add, result) =
            (ADD.require(block, "an aggregate")?, RESULT.require(block, "an aggregate")?);
        let (remove, merge) = (REMOVE.find(block)?, MERGE.find(block)?);
        if let Some(merge) = merge {
            let other = typed(merge).next();
            if other.is_none_or(|other| matches!(*other.ty, Type::Reference(_))) {
                let cause =
                    format!("`merge` takes the other group whole; write `{}`", MERGE.example());
                return Err(Error::new_spanned(&merge.inputs, cause));
            }
        }
        Ok(Self { add, remove, merge, result })
    }
}

impl Role {
    pub fn require<'a>(&self, block: &'a ItemImpl, kind: &str) -> syn::Result<&'a Signature> {
        let cause = format!("{kind} needs `{}`, as in `{}`", self.name, self.example());
        self.find(block)?.ok_or_else(|| Error::new_spanned(&block.self_ty, cause))
    }

    pub fn find<'a>(&self, block: &'a ItemImpl) -> syn::Result<Option<&'a Signature>> {
        let Self { name, receiver, .. } = self;
        let methods = block.items.iter().filter_map(|item| match item {
            ImplItem::Fn(method) => Some(&method.sig),
            _ => None,
        });
        let Some(method) = methods.clone().find(|method| method.ident == name) else {
            let mut near = methods.filter(|method| {
                self.resembles(method) && mentions(block.to_token_stream(), &method.ident) == 1
            });
            let Some(Signature { ident, .. }) = near.next() else { return Ok(None) };
            let cause = format!(
                "nothing calls `{ident}`; name it `{name}`, or move it to another `impl` block"
            );
            return Err(Error::new(ident.span(), cause));
        };
        check_callable(method)?;
        let cause = format!("`{name}` takes `{receiver}`, as in `{}`", self.example());
        match method.receiver() {
            Some(own) if show(&own.ty) == receiver.replace("self", "Self") => Ok(Some(method)),
            Some(own) => Err(Error::new_spanned(own, cause)),
            None => Err(Error::new(method.ident.span(), cause)),
        }
    }

    fn resembles(&self, method: &Signature) -> bool {
        let name = method.ident.to_string().to_lowercase();
        self.synonyms.contains(&&*name)
            || name.starts_with(self.name)
            || strsim::damerau_levenshtein(&name, self.name) <= self.name.len() / 3
    }

    fn example(&self) -> String {
        format!("fn {}({}{}", self.name, self.receiver, self.rest)
    }
}

fn mentions(code: TokenStream, name: &Ident) -> usize {
    let count = |token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Ident(word) => usize::from(word == *name),
        _ => 0,
    };
    code.into_iter().map(count).sum()
}
