//! What stands in an attribute's parentheses.

use proc_macro2::Ident;
use syn::parse::{Parse, ParseStream};
use syn::token::Bracket;
use syn::{Error, Generics, LitStr, Token, Type, bracketed};

#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    pub returns: Option<LitStr>,
    pub volatile: bool,
    /// The earlier states that an aggregate converts.
    pub migrates: Vec<Type>,
    /// A type parameter, and the types that each get an overload in its place.
    pub each: Option<(Ident, Vec<Type>)>,
}

impl Options {
    /// The type parameters that stand for any type, and not for those of a list.
    pub fn open<'a>(&self, generics: &'a Generics) -> Vec<&'a Ident> {
        let is_open =
            |param: &&Ident| self.each.as_ref().is_none_or(|(listed, _)| listed != *param);
        generics.type_params().map(|param| &param.ident).filter(is_open).collect()
    }
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let span = input.span();
            let refuse = |cause| Err(Error::new(span, cause));
            let key = input.parse::<Option<Ident>>()?;
            input.parse::<Option<Token![=]>>()?;
            match key {
                Some(key) if key == "name" && input.peek(LitStr) => {
                    options.name = Some(name(input)?)
                }
                Some(key) if key == "name" => return refuse(r#"write `name = "NAME"`"#),
                Some(key) if key == "returns" && input.peek(LitStr) => {
                    options.returns = input.parse()?
                }
                Some(key) if key == "returns" => return refuse(r#"write `returns = "TYPE"`"#),
                Some(key) if key == "volatile" => options.volatile = true,
                Some(key) if key == "migrates" && input.peek(Bracket) => {
                    options.migrates.extend(types(input)?)
                }
                Some(key) if key == "migrates" => return refuse("write `migrates = [OldState]`"),
                Some(key) if is_type_name(&key) && input.peek(Bracket) => {
                    if options.each.replace((key, types(input)?)).is_some() {
                        return refuse("only one type parameter can have a list of types");
                    }
                }
                _ => {
                    return refuse(
                        "no such option; write `name = \"NAME\"`, `returns = \"TYPE\"`, \
                         `N = [i32, i64]`, `volatile` or, with a state, `migrates = [OldState]`",
                    );
                }
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(options)
    }
}

fn is_type_name(key: &Ident) -> bool {
    key.to_string().starts_with(char::is_uppercase)
}

fn name(input: ParseStream) -> syn::Result<LitStr> {
    let name: LitStr = input.parse()?;
    let text = name.value();
    if text.is_empty() || !text.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return Err(Error::new(name.span(), "a name consists of letters, digits and underscores"));
    }
    Ok(name)
}

fn types(input: ParseStream) -> syn::Result<Vec<Type>> {
    let types;
    bracketed!(types in input);
    Ok(types.parse_terminated(Type::parse, Token![,])?.into_iter().collect())
}
