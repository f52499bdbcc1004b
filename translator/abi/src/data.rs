//! A module's variables, as a description has them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// One allocation that holds a module's constant and global variables and its texture references.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Data {
    /// Its size. It starts as zeros, but for the variables' initial values.
    pub bytes: u64,
    /// The alignment of its device address.
    pub align: u64,
    /// What it holds.
    pub variables: Vec<Variable>,
    /// The initial values to which the host adds the allocation's own pointer.
    pub relocations: Vec<Relocation>,
    /// Whether the lists have only a part of the variables, which includes all that one kernel reaches. A host that
    /// launches several kernels [joins](Data::join) their parts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl Data {
    /// Whether any of its variables is [managed](Variable::managed).
    pub fn has_managed(&self) -> bool {
        self.variables.iter().any(|variable| variable.managed)
    }

    /// What the descriptions of several kernels say together. None unless there are some, and they can be of one module.
    pub fn join<'a>(parts: impl IntoIterator<Item = &'a Arc<Data>>) -> Option<Arc<Data>> {
        let parts: Vec<_> = parts.into_iter().collect();
        let first = *parts.first()?;
        if parts.iter().all(|&part| part == first) {
            return Some(first.clone());
        }
        let whole = parts.iter().find(|part| !part.partial);
        let mut variables = BTreeMap::new();
        let mut relocations = BTreeMap::new();
        for part in &parts {
            let is_another_whole = !part.partial && Some(part) != whole;
            if (part.bytes, part.align) != (first.bytes, first.align) || is_another_whole {
                return None;
            }
            for variable in &part.variables {
                let known =
                    variables.entry((variable.offset, variable.size, &variable.name)).or_insert(variable);
                if *known != variable {
                    return None;
                }
            }
            relocations.extend(part.relocations.iter().map(|&relocation| (relocation.offset, relocation)));
        }
        let variables: Vec<_> = variables.into_values().cloned().collect();
        let are_apart = variables.is_sorted_by(|a, b| a.offset.saturating_add(a.size) <= b.offset);
        let relocations = relocations.into_values().collect();
        let joined = Data { variables, relocations, partial: whole.is_none(), ..**first };
        are_apart.then(|| Arc::new(joined))
    }
}

/// A variable within [`Data`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variable {
    /// Its name in PTX.
    pub name: String,
    /// What it is.
    pub kind: VariableKind,
    /// Its elements' PTX type without the dot.
    #[serde(rename = "type")]
    pub ty: String,
    /// Where it starts.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// The leading bytes of its initial value.
    #[serde(with = "hex")]
    pub initial: Vec<u8>,
    /// Whether it has `.attribute(.managed)`: the host expects to use it in place, by the pointer that kernels have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub managed: bool,
}

impl Variable {
    /// One that starts as zeros.
    pub fn new(name: &str, kind: VariableKind, ty: &str, offset: u64, size: u64) -> Variable {
        Variable {
            name: name.to_owned(),
            kind,
            ty: ty.to_owned(),
            offset,
            size,
            initial: Vec::new(),
            managed: false,
        }
    }
}

/// What a [`Variable`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VariableKind {
    /// `.global`
    Global,
    /// `.const`
    Const,
    /// `.texref`, which holds a [`crate::texture::Descriptor`].
    Texture,
    /// `.surfref`, which holds one too.
    Surface,
    /// `.samplerref`
    Sampler,
}

/// A little-endian integer within [`Data`] that is an offset into it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Relocation {
    /// Where it starts.
    pub offset: u64,
    /// 4 or 8.
    pub bytes: u64,
}

impl Relocation {
    /// So many bytes at an offset.
    pub fn new(offset: u64, bytes: u64) -> Relocation {
        Relocation { offset, bytes }
    }
}
