//! The names of the passes. `translator/tests/passes/NAME.ir` shows what each does.

macro_rules! passes {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Pass {
            $($variant,)*
        }

        impl Pass {
            #[cfg(test)]
            pub const ALL: &[Pass] = &[$(Pass::$variant,)*];

            /// As dumps and tests spell it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Pass::$variant => $name,)*
                }
            }
        }
    };
}

passes! {
    // For any target.
    Ssa = "ssa",
    Variables = "variables",
    Arrays = "arrays",
    Simplify = "simplify",
    Spaces = "spaces",
    Clusters = "clusters",
    Narrow = "narrow",
    Locals = "locals",
    Parameters = "parameters",
    Reducible = "reducible",
    TwinBarriers = "twin_barriers",

    // Matrices.
    Fragments = "fragments",
    CooperativeMatrices = "cooperative_matrices",
    ScalarMatrices = "scalar_matrices",
    Staging = "staging",

    // Thread forms.
    SpinWaits = "spin_waits",
    PlainLoads = "plain_loads",
    ReductionExtents = "reduction_extents",
    ExpandReductions = "expand_reductions",
    ShuffleTrees = "shuffle_trees",
    ShuffleSources = "shuffle_sources",
    WeakSyncs = "weak_syncs",
    Lockstep = "lockstep",
    LockstepBarriers = "lockstep_barriers",
    LockstepPauses = "lockstep_pauses",
    CommonStacks = "common_stacks",
    Padding = "padding",
    EarlyExits = "early_exits",
    Linearise = "linearise",
    Pack = "pack",
    Exchange = "exchange",
    Buffers = "buffers",
    AtomicPolls = "atomic_polls",
    LoopPauses = "loop_pauses",
    Schedule = "schedule",
    Frames = "frames",
    Fold = "fold",

    // For one target.
    TopTests = "top_tests",
    Faults = "faults",
    Memory = "memory",
    Spill = "spill",
    ClosingBarriers = "closing_barriers",
    Integers = "integers",
    Floats = "floats",
    Joins = "joins",
    Workarounds = "workarounds",
    PushConstants = "push_constants",
    Bindings = "bindings",
    Pairs = "pairs",
    HiddenOperands = "hidden_operands",
    Structure = "structure",
}
