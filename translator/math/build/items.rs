//! The items of one precision's module, and of the shared functions within it.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use syn::{Block, Expr, FnArg, ImplItem, Item, ItemImpl, Signature, Visibility};

use crate::value::Type;

pub struct Function {
    pub signature: Signature,
    pub body: Block,
}

pub struct Export {
    /// In the library.
    pub name: String,
    /// In the source.
    pub function: String,
}

#[derive(Default)]
pub struct Items {
    /// Methods are named by [`method_name`].
    pub functions: HashMap<String, Function>,
    pub constants: HashMap<String, (syn::Type, Expr)>,
    /// The names of each one's fields.
    pub structs: HashMap<String, Vec<String>>,
    pub aliases: HashMap<String, syn::Type>,
    pub exports: Vec<Export>,
}

impl Items {
    /// The shared functions are exported with a suffix.
    pub fn read(module: &str, suffix: &str) -> Items {
        let mut items = Items::default();
        for (folder, suffix) in [(module, ""), ("functions", suffix)] {
            for path in sources_in(folder) {
                let text = fs::read_to_string(&path).expect("the source is readable");
                let file =
                    syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
                for item in file.items {
                    items.add(item, suffix);
                }
            }
        }
        items
    }

    fn add(&mut self, item: Item, suffix: &str) {
        match item {
            Item::Fn(item) => {
                let function = item.sig.ident.to_string();
                if matches!(item.vis, Visibility::Public(_)) {
                    self.exports
                        .push(Export { name: format!("{function}{suffix}"), function: function.clone() });
                }
                define(&mut self.functions, function, Function { signature: item.sig, body: *item.block });
            }
            Item::Const(item) => define(&mut self.constants, item.ident.to_string(), (*item.ty, *item.expr)),
            Item::Struct(item) => {
                let fields = item.fields.iter().flat_map(|field| &field.ident).map(ToString::to_string);
                define(&mut self.structs, item.ident.to_string(), fields.collect());
            }
            Item::Type(item) => define(&mut self.aliases, item.ident.to_string(), *item.ty),
            Item::Impl(item) => self.add_methods(item),
            Item::Mod(_) | Item::Use(_) => {}
            _ => panic!("an item is outside the subset"),
        }
    }

    fn add_methods(&mut self, item: ItemImpl) {
        let owner = name_of(&item.self_ty).expect("methods belong to a struct");
        for member in item.items {
            let ImplItem::Fn(method) = member else { continue };
            let takes_itself = method.sig.inputs.iter().any(|input| match input {
                FnArg::Typed(typed) => name_of(&typed.ty).as_ref() == Some(&owner),
                FnArg::Receiver(_) => false,
            });
            let name = method_name(&owner, &method.sig.ident.to_string(), takes_itself);
            define(&mut self.functions, name, Function { signature: method.sig, body: method.block });
        }
    }

    pub fn scalar_type(&self, name: &str) -> Option<Type> {
        match self.aliases.get(name) {
            Some(aliased) => self.scalar_type(&name_of(aliased)?),
            None => Type::named(name),
        }
    }
}

/// An operator may be implemented both with a second operand of the struct and with a number.
pub fn method_name(owner: &str, method: &str, takes_owner: bool) -> String {
    format!("{owner}::{method}({})", if takes_owner { owner } else { "" })
}

pub fn name_of(ty: &syn::Type) -> Option<String> {
    let syn::Type::Path(path) = ty else { return None };
    path.path.get_ident().map(ToString::to_string)
}

fn define<T>(table: &mut HashMap<String, T>, name: String, item: T) {
    assert!(!table.contains_key(&name), "`{name}` is defined twice");
    table.insert(name, item);
}

fn sources_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("src/{folder}")).expect("the folder is readable");
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("the folder is readable").path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rs"));
    paths.sort();
    paths
}
