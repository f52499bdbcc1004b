//! Notes on each access the shared variable that its address is computed from, where that is certain.
//!
//! An index cannot validly lead out of its variable, so accesses to different ones never overlap. This runs before
//! anything is folded, and afterwards the variables' addresses are constants like any other.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{Access, Binary, Function, Input, Op, Type, Unary, Value};

/// What a value has to do with the addresses of shared variables.
#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    /// Nothing has been found yet.
    #[default]
    Unseen,
    /// It is not computed from any.
    Unrelated,
    /// It points into the variable that starts here.
    Inside(u32),
    Unknown,
}

impl Origin {
    fn either(self, other: Origin) -> Origin {
        match (self, other) {
            (Origin::Unseen, only) | (only, Origin::Unseen) => only,
            _ if self == other => self,
            _ => Origin::Unknown,
        }
    }

    fn plus(self, other: Origin) -> Origin {
        match (self, other) {
            (Origin::Unseen, _) | (_, Origin::Unseen) => Origin::Unseen,
            (Origin::Unrelated, base) | (base, Origin::Unrelated) => base,
            _ => Origin::Unknown,
        }
    }

    /// After arithmetic that does not keep a pointer inside its variable.
    fn scrambled(self) -> Origin {
        if let Origin::Inside(_) = self { Origin::Unknown } else { self }
    }
}

pub fn name_shared_arrays(f: &mut Function) {
    let is_variable = |value| matches!(f.op(value), Op::Input(Input::SharedVariable(_)));
    if !f.values.keys().any(is_variable) {
        return;
    }
    let cfg = Cfg::new(f);
    let origins = origins(f, &cfg);
    let code: Vec<_> = f.code_of(&cfg.order).collect();
    for value in code {
        if let Some(access) = f.op(value).access()
            && let Origin::Inside(start) = origins[f.args(value)[0]]
        {
            f.values[value].op = f.op(value).with_access(Access { array: Some(start), ..access });
        }
    }
    f.replace_inputs(|f, input| match input {
        Input::SharedVariable(start) => Some(f.constant(Type::I32, start.into())),
        _ => None,
    });
}

/// An origin only ever moves towards `Unknown`, in at most two steps.
fn origins(f: &Function, cfg: &Cfg) -> SecondaryMap<Value, Origin> {
    let mut users: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
    for (arg, parameter) in f.passed_from(&cfg.order) {
        users[arg].push(parameter);
    }
    for value in f.code_of(&cfg.order) {
        f.args(value).iter().for_each(|&arg| users[arg].push(value));
    }

    let mut origins: SecondaryMap<Value, Origin> = SecondaryMap::new();
    let mut work: Vec<_> = f.values.keys().map(|value| (value, Origin::Unseen)).rev().collect();
    while let Some((value, received)) = work.pop() {
        let arg = |index: usize| origins[f.args(value)[index]];
        let found = match f.op(value) {
            Op::Input(Input::SharedVariable(start)) => Origin::Inside(start),
            Op::Parameter => received,
            Op::Select => arg(1).either(arg(2)),
            Op::Unary(Unary::ZeroExtend | Unary::SignExtend | Unary::Truncate) => arg(0),
            Op::Binary(Binary::Add) => arg(0).plus(arg(1)),
            Op::Binary(Binary::Subtract) => arg(0).plus(arg(1).scrambled()),
            Op::Unary(_) => arg(0).scrambled(),
            Op::Binary(_) => arg(0).plus(arg(1)).scrambled(),
            _ => Origin::Unrelated,
        };
        let merged = origins[value].either(found);
        if std::mem::replace(&mut origins[value], merged) != merged {
            work.extend(users[value].iter().map(|&user| (user, merged)));
        }
    }
    origins
}
