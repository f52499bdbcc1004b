//! Into and out of SSA form.
//!
//! Construction follows Cytron et al. ("Efficiently computing static single assignment form and the control
//! dependence graph", 1991), and places a parameter only where its variable is live, if that is quick to tell.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Blocks, Cfg, Dominators};
use crate::ir::{Block, Builder, Edge, Exit, Function, Op, Register, Type, Value, Variable};

/// Turns every block parameter into a variable, so that edges can be redirected freely. Returns each
/// block's variables.
pub fn parameters_to_variables(f: &mut Function) -> SecondaryMap<Block, Vec<Variable>> {
    for block in Cfg::new(f).order {
        let mut exit = std::mem::take(&mut f.blocks[block].exit);
        resolve_twin_edges(&mut Builder::new(f, block), &mut exit);
        f.blocks[block].exit = exit;
    }
    let order = Cfg::new(f).order;
    let mut variables: SecondaryMap<Block, Vec<Variable>> = SecondaryMap::new();
    for &block in &order {
        let parameters = std::mem::take(&mut f.blocks[block].parameters);
        for &parameter in &parameters {
            let variable = f.variables.push(f.ty(parameter));
            f.values[parameter].op = Op::Get(variable);
            variables[block].push(variable);
        }
        f.blocks[block].code.splice(0..0, parameters);
    }
    for &block in &order {
        let mut b = Builder::new(f, block);
        let mut exit = std::mem::take(&mut b.f.blocks[block].exit);
        // Setting the variables of an edge that is not taken is harmless: they are read on arrival only.
        for edge in exit.edges_mut() {
            for (arg, &variable) in std::mem::take(&mut edge.args).into_iter().zip(&variables[edge.target]) {
                b.set(variable, arg);
            }
        }
        f.blocks[block].exit = exit;
    }
    variables
}

/// Turns [`Op::Save`] and [`Op::Restore`] into accesses to variables, for the next [`repair`] to remove.
pub fn registers_to_variables(f: &mut Function, blocks: &[Block]) {
    let mut variables = FxHashMap::default();
    for value in f.code_of(blocks).collect::<Vec<_>>() {
        let (register, ty, access): (_, _, fn(Variable) -> Op) = match f.op(value) {
            Op::Save(register) => (register, f.ty(f.args(value)[0]), Op::Set),
            Op::Restore(register) => (register, f.ty(value), Op::Get),
            _ => continue,
        };
        f.values[value].op = access(*variables.entry(register).or_insert_with(|| f.variables.push(ty)));
    }
}

/// Whether two edges pass different matrices to one block. SPIR-V cannot select a matrix, so only a branch can choose.
pub fn choose_a_matrix(f: &Function, first: &Edge, second: &Edge) -> bool {
    let are_different_matrices = |(&a, &b): (&Value, &Value)| a != b && f.ty(a).as_matrix().is_some();
    first.target == second.target && first.args.iter().zip(&second.args).any(are_different_matrices)
}

/// Turns a branch whose edges have one target into a jump. If it must stay, one edge gets a block of its own.
pub fn resolve_twin_edges(b: &mut Builder, exit: &mut Exit) {
    let Exit::Branch(condition, [first, second]) = exit else { return };
    if choose_a_matrix(b.f, first, second) {
        let detour = b.f.new_block();
        b.f.blocks[detour].exit = Exit::Jump(std::mem::replace(second, detour.into()));
    } else if first.target == second.target {
        for (arg, &other) in first.args.iter_mut().zip(&second.args) {
            *arg = b.select(*condition, *arg, other);
        }
        *exit = Exit::Jump(first.clone());
    }
}

/// Restores SSA form: removes all variables, and carries each value to the uses that its definition no
/// longer dominates. On a path that avoids the definition, such a use sees zero.
pub fn repair(f: &mut Function) {
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    carry_stranded_values(f, &cfg, &dominators);
    let placed = place_parameters(f, &cfg, &dominators);
    rename(f, &dominators, &placed);
    f.variables.clear();
    f.resolve_aliases();
}

/// Like [`repair`], for a pass that has let some threads skip definitions which they never use. Such a value is zero
/// for them, and not that of an earlier iteration, so no loop has to carry it.
pub fn repair_past_guards(f: &mut Function) {
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    carry_and_clear(f, &cfg, &dominators, &dominators.parent);
    repair(f);
}

/// Like [`repair`], but carries values in registers. Where many edges meet, each would otherwise pass every such value.
///
/// From `first_added` on, blocks may choose their way by what came before. No value is live at an earlier block that
/// dominates its definition, so its register is cleared at the last of those, and outer loops need not carry it.
pub fn repair_with_registers(f: &mut Function, first_added: Block) {
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    let mut before_added = SecondaryMap::<Block, Option<Block>>::new();
    for &block in &cfg.order {
        let Some(parent) = dominators.parent[block] else { continue };
        let is_first_added = block >= first_added && parent < first_added;
        before_added[block] = if is_first_added { Some(parent) } else { before_added[parent] };
    }
    let first_register = first_unused_register(f, &cfg.order);
    let first_carrier = f.variables.len() as u32;
    carry_and_clear(f, &cfg, &dominators, &before_added);
    for value in f.code_of(&cfg.order).collect::<Vec<_>>() {
        let register = |variable: Variable| {
            let index = variable.as_u32().checked_sub(first_carrier)?;
            Some(Register::from_u32(first_register.as_u32() + index))
        };
        f.values[value].op = match f.op(value) {
            Op::Get(variable) if let Some(register) = register(variable) => Op::Restore(register),
            Op::Set(variable) if let Some(register) = register(variable) => Op::Save(register),
            other => other,
        };
    }
    repair(f);
}

/// Gives each stranded value a variable, which is cleared at the end of the block that `places` names for its own.
fn carry_and_clear(
    f: &mut Function,
    cfg: &Cfg,
    dominators: &Dominators,
    places: &SecondaryMap<Block, Option<Block>>,
) {
    let first_carrier = f.variables.next_key();
    carry_stranded_values(f, cfg, dominators);
    let mut clearings = Vec::new();
    for &block in &cfg.order {
        for value in f.code_of(&[block]) {
            if let Op::Set(carrier) = f.op(value)
                && carrier >= first_carrier
            {
                clearings.extend(places[block].map(|place| (place, carrier)));
            }
        }
    }
    for (place, carrier) in clearings {
        Builder::new(f, place).set(carrier, 0);
    }
}

/// These blocks use neither this register nor any later one.
pub fn first_unused_register(f: &Function, blocks: &[Block]) -> Register {
    let next = |value| match f.op(value) {
        Op::Save(register) | Op::Restore(register) => register.as_u32() + 1,
        _ => 0,
    };
    Register::from_u32(f.code_of(blocks).map(next).max().unwrap_or(0))
}

/// A value is *stranded* if its definition no longer dominates a use. Each gets a variable, its *carrier*.
fn carry_stranded_values(f: &mut Function, cfg: &Cfg, dominators: &Dominators) {
    let mut home = SecondaryMap::new();
    for &block in &cfg.order {
        for value in f.defined_in(block) {
            home[value] = Some(block);
        }
    }
    let mut carriers: FxHashMap<Value, Variable> = FxHashMap::default();
    for &block in &cfg.order {
        let mut reads = Vec::new();
        let mut carry = |f: &mut Function, used: Value| {
            if home[used].is_none_or(|home| dominators.dominates(home, block)) {
                return used;
            }
            let ty = f.ty(used);
            let variable = *carriers.entry(used).or_insert_with(|| f.variables.push(ty));
            reads.push(f.new_value(Op::Get(variable), ty, &[]));
            reads[reads.len() - 1]
        };
        let mut data = std::mem::take(&mut f.blocks[block]);
        for &value in &data.code {
            for index in 0..f.args(value).len() {
                f.values[value].args[index] = carry(f, f.args(value)[index]);
            }
        }
        data.exit.replace_uses(|used| carry(f, used));
        data.code.splice(0..0, reads);
        f.blocks[block] = data;
    }
    for &block in &cfg.order {
        let data = &f.blocks[block];
        let defined = data.parameters.iter().chain(&data.code);
        let carried: Vec<_> = defined.filter_map(|&value| Some((*carriers.get(&value)?, value))).collect();
        for (variable, value) in carried {
            Builder::new(f, block).set(variable, value);
        }
    }
}

/// Where variables are read and set.
#[derive(Default)]
pub struct Uses {
    writers: SecondaryMap<Variable, Blocks>,
    /// The blocks that read a variable before they set it.
    readers: SecondaryMap<Variable, Blocks>,
    /// Each holds the last variable for which a block was marked, so they need no clearing.
    writes: SecondaryMap<Block, Option<Variable>>,
    live: SecondaryMap<Block, Option<Variable>>,
}

impl Uses {
    pub fn new(f: &Function, blocks: &[Block]) -> Uses {
        let mut uses = Uses::default();
        for &block in blocks {
            for &value in &f.blocks[block].code {
                match f.op(value) {
                    Op::Get(variable) | Op::Set(variable)
                        if uses.writers[variable].last() == Some(&block) => {}
                    Op::Get(variable) => uses.readers[variable].push(block),
                    Op::Set(variable) => uses.writers[variable].push(block),
                    _ => {}
                }
            }
        }
        uses
    }

    /// Visits the blocks on entry to which a variable is live, for as long as `visit` holds. Tells whether it did.
    pub fn mark_live(
        &mut self,
        variable: Variable,
        predecessors: &SecondaryMap<Block, Blocks>,
        mut visit: impl FnMut(Block) -> bool,
    ) -> bool {
        let mark = Some(variable);
        for &block in &self.writers[variable] {
            self.writes[block] = mark;
        }
        let mut work = self.readers[variable].to_vec();
        while let Some(block) = work.pop() {
            if self.live[block].replace(variable) != mark {
                if !visit(block) {
                    return false;
                }
                work.extend(predecessors[block].iter().filter(|&&before| self.writes[before] != mark));
            }
        }
        true
    }
}

/// Adds the parameters that variables need, and returns for each block whose they are, in order.
fn place_parameters(
    f: &mut Function,
    cfg: &Cfg,
    dominators: &Dominators,
) -> SecondaryMap<Block, Vec<(Variable, Value)>> {
    /// A variable that lives in more blocks than this counts as live up to its last reader, and may get
    /// parameters that are dead. Tracing many such variables would take quadratic time.
    const MOST_LIVE_BLOCKS: usize = 512;
    let mut uses = Uses::new(f, &cfg.order);
    let frontiers = frontiers(cfg, dominators);
    let earliest = earliest_reached(cfg);
    let mut placed: SecondaryMap<Block, Vec<_>> = SecondaryMap::new();
    let mut merges = SecondaryMap::<Block, Option<Variable>>::new();
    for variable in f.variables.keys() {
        let follows = |only: Block, reader: Block| reader != only && dominators.dominates(only, reader);
        let mut visits = 0..MOST_LIVE_BLOCKS + 16 * uses.writers[variable].len();
        let is_traced = match uses.writers[variable][..] {
            [] => continue,
            [only] if uses.readers[variable].iter().all(|&reader| follows(only, reader)) => continue,
            _ => uses.mark_live(variable, &cfg.predecessors, |_| visits.next().is_some()),
        };
        let mark = Some(variable);
        let mut work = uses.writers[variable].to_vec();
        let last_read = uses.readers[variable].last().map_or(0, |&reader| cfg.rank[reader]);
        let is_live = |join: Block| {
            if is_traced { uses.live[join] == mark } else { earliest[cfg.rank[join] as usize] <= last_read }
        };
        while let Some(block) = work.pop() {
            for &join in &frontiers[block] {
                if is_live(join) && merges[join].replace(variable) != mark {
                    placed[join].push((variable, f.new_parameter(join, f.variables[variable])));
                    work.push(join);
                }
            }
        }
    }
    placed
}

/// For each rank, one before which its block reaches none.
fn earliest_reached(cfg: &Cfg) -> Vec<u32> {
    let mut earliest = vec![0; cfg.order.len()];
    let mut least = u32::MAX;
    for (rank, &block) in cfg.order.iter().enumerate().rev() {
        least = cfg.successors[block]
            .iter()
            .fold(least.min(rank as u32), |least, &next| least.min(cfg.rank[next]));
        earliest[rank] = least;
    }
    for rank in 0..earliest.len() {
        earliest[rank] = earliest[earliest[rank] as usize];
    }
    earliest
}

fn frontiers(cfg: &Cfg, dominators: &Dominators) -> SecondaryMap<Block, SmallVec<[Block; 2]>> {
    let mut frontiers: SecondaryMap<Block, SmallVec<_>> = SecondaryMap::new();
    for &join in &cfg.order {
        for &before in &cfg.predecessors[join] {
            let mut runner = Some(before);
            while let Some(block) = runner
                && runner != dominators.parent[join]
                && frontiers[block].last() != Some(&join)
            {
                frontiers[block].push(join);
                runner = dominators.parent[block];
            }
        }
    }
    frontiers
}

fn rename(f: &mut Function, dominators: &Dominators, placed: &SecondaryMap<Block, Vec<(Variable, Value)>>) {
    // Each variable's values on the way down the tree, with the blocks that set them.
    let mut stacks: SecondaryMap<Variable, SmallVec<[(Block, Value); 1]>> = SecondaryMap::new();
    for &block in &dominators.preorder {
        let current = |f: &mut Function, stack: &mut SmallVec<[(Block, Value); 1]>, ty: Type| {
            while stack.last().is_some_and(|&(writer, _)| !dominators.dominates(writer, block)) {
                stack.pop();
            }
            stack.last().map_or_else(|| f.constant(ty, 0), |&(_, value)| value)
        };
        for &(variable, parameter) in &placed[block] {
            stacks[variable].push((block, parameter));
        }
        let mut data = std::mem::take(&mut f.blocks[block]);
        data.code.retain(|&value| {
            match f.op(value) {
                Op::Set(variable) => stacks[variable].push((block, f.args(value)[0])),
                Op::Get(variable) => {
                    let known = current(f, &mut stacks[variable], f.variables[variable]);
                    f.alias(value, known);
                }
                _ => return true,
            }
            false
        });
        for edge in data.exit.edges_mut() {
            for &(variable, _) in &placed[edge.target] {
                edge.args.push(current(f, &mut stacks[variable], f.variables[variable]));
            }
        }
        f.blocks[block] = data;
    }
}

/// Removes the parameters that always receive one value, other than themselves. Tells whether there were any.
pub fn remove_idle_parameters(f: &mut Function) -> bool {
    let cfg = Cfg::new(f);
    let mut kept = EntitySet::new();
    let mut changed = false;
    for &block in &cfg.order {
        for index in 0..f.blocks[block].parameters.len() {
            let parameter = f.blocks[block].parameters[index];
            let edges = cfg.predecessors[block].iter().flat_map(|&before| f.blocks[before].exit.edges());
            let received = edges.filter(|edge| edge.target == block).map(|edge| f.resolve(edge.args[index]));
            let mut others = received.filter(|&value| value != parameter);
            match others.next().filter(|&first| others.all(|value| value == first)) {
                Some(only) => {
                    drop(others);
                    f.alias(parameter, only);
                    changed = true;
                }
                None => drop(kept.insert(parameter)),
            }
        }
    }
    if changed {
        retain_parameters(f, &cfg, &kept);
        f.resolve_aliases();
    }
    changed
}

/// Removes all parameters but those `kept`, with their arguments.
pub fn retain_parameters(f: &mut Function, cfg: &Cfg, kept: &EntitySet<Value>) {
    for &block in &cfg.order {
        let mut exit = std::mem::take(&mut f.blocks[block].exit);
        for edge in exit.edges_mut() {
            let mut parameters = f.blocks[edge.target].parameters.iter();
            edge.args.retain(|_| parameters.next().is_some_and(|&parameter| kept.contains(parameter)));
        }
        f.blocks[block].exit = exit;
    }
    for &block in &cfg.order {
        f.blocks[block].parameters.retain(|&parameter| kept.contains(parameter));
    }
}
