//! The words that declarations and instructions share: types, state spaces, roundings, orders and scopes.

/// An enum whose variants are spelled as PTX's dotted words.
pub trait Keyword: Copy {
    /// The usual spelling, without the dot.
    fn name(self) -> &'static str;
    fn from_name(name: &str) -> Option<Self>;
}

macro_rules! keywords {
    ($(#[$meta:meta])* $enum:ident { $($variant:ident = $name:literal $(| $alias:literal)*,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $enum { $($variant,)* }

        impl $crate::Keyword for $enum {
            fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name $(| $alias)* => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use keywords;

keywords! {
    Type {
        Pred = "pred",
        B8 = "b8", B16 = "b16", B32 = "b32", B64 = "b64", B128 = "b128",
        U8 = "u8", U16 = "u16", U32 = "u32", U64 = "u64",
        S8 = "s8", S16 = "s16", S32 = "s32", S64 = "s64",
        U16x2 = "u16x2", S16x2 = "s16x2", U8x4 = "u8x4", S8x4 = "s8x4",
        F16 = "f16", F16x2 = "f16x2", Bf16 = "bf16", Bf16x2 = "bf16x2", F32 = "f32", F64 = "f64",
        F32x2 = "f32x2", Tf32 = "tf32",
        E4m3x2 = "e4m3x2", E5m2x2 = "e5m2x2", E3m2x2 = "e3m2x2", E2m3x2 = "e2m3x2", E2m1x2 = "e2m1x2",
        Ue8m0x2 = "ue8m0x2", Ue5m3x2 = "ue5m3x2", S2f6x2 = "s2f6x2",
        E4m3x4 = "e4m3x4", E5m2x4 = "e5m2x4", E3m2x4 = "e3m2x4", E2m3x4 = "e2m3x4", E2m1x4 = "e2m1x4",
        E2m1p4x4 = "e2m1p4x4", Ue8m0x4 = "ue8m0x4",
    }
}

impl Type {
    pub fn bits(self) -> u32 {
        use Type::*;
        match self {
            Pred => 1,
            B8 | U8 | S8 | E2m1x2 => 8,
            B16 | U16 | S16 | F16 | Bf16 => 16,
            E4m3x2 | E5m2x2 | E3m2x2 | E2m3x2 | Ue8m0x2 | Ue5m3x2 | S2f6x2 | E2m1x4 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | U8x4 | S8x4 | F16x2 | Bf16x2 | F32 | Tf32 => 32,
            E4m3x4 | E5m2x4 | E3m2x4 | E2m3x4 | E2m1p4x4 | Ue8m0x4 => 32,
            B64 | U64 | S64 | F64 | F32x2 => 64,
            B128 => 128,
        }
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.bits().div_ceil(8))
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Type::S8 | Type::S16 | Type::S32 | Type::S64)
    }

    /// The format of the type's floats, if it holds any.
    pub fn format(self) -> Option<Format> {
        match self {
            Type::F16 | Type::F16x2 => Some(Format::F16),
            Type::Bf16 | Type::Bf16x2 => Some(Format::Bf16),
            Type::F32 | Type::F32x2 => Some(Format::F32),
            Type::F64 => Some(Format::F64),
            _ => None,
        }
    }

    /// The type of one of the values that this type packs, which is itself if it packs none. Narrow floats are bytes.
    pub fn lane(self) -> Type {
        match self {
            Type::U16x2 => Type::U16,
            Type::S16x2 => Type::S16,
            Type::F16x2 => Type::F16,
            Type::Bf16x2 => Type::Bf16,
            Type::F32x2 => Type::F32,
            Type::U8x4 => Type::U8,
            Type::S8x4 => Type::S8,
            _ if self.narrow().is_some() => Type::B8,
            other => other,
        }
    }

    pub fn lanes(self) -> u32 {
        self.bits() / self.lane_bits()
    }

    pub fn lane_bits(self) -> u32 {
        if matches!(self, Type::E2m1x2 | Type::E2m1x4) { 4 } else { self.lane().bits() }
    }

    /// The untyped type of a width.
    pub fn of_bits(bits: u32) -> Option<Type> {
        [Type::B8, Type::B16, Type::B32, Type::B64].into_iter().find(|ty| ty.bits() == bits)
    }

    /// The result of a `.wide` product.
    pub fn widened(self) -> Option<Type> {
        match self {
            Type::U16 => Some(Type::U32),
            Type::U32 => Some(Type::U64),
            Type::S16 => Some(Type::S32),
            Type::S32 => Some(Type::S64),
            _ => None,
        }
    }
}

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Without the 13 zeros below it.
    Tf32,
    F16,
    Bf16,
    F32,
    F64,
}

impl Format {
    pub fn fraction_bits(self) -> u32 {
        match self {
            Format::F16 | Format::Tf32 => 10,
            Format::Bf16 => 7,
            Format::F32 => 23,
            Format::F64 => 52,
        }
    }

    pub fn exponent_bits(self) -> u32 {
        match self {
            Format::F16 => 5,
            Format::Bf16 | Format::Tf32 | Format::F32 => 8,
            Format::F64 => 11,
        }
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent_bits() + self.fraction_bits()
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// All bits but the sign.
    pub fn magnitude_mask(self) -> u64 {
        self.sign_bit() - 1
    }

    /// The NaN that NVIDIA's arithmetic gives in f32 and the narrower formats.
    pub fn canonical_nan(self) -> u64 {
        self.magnitude_mask()
    }

    pub fn infinity(self) -> u64 {
        self.sign_bit() - self.smallest_normal()
    }

    pub fn smallest_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    /// The bits of 2^exponent, which must be a normal number.
    pub fn power_of_two(self, exponent: i32) -> u64 {
        (((1 << (self.exponent_bits() - 1)) - 1 + exponent) as u64) << self.fraction_bits()
    }
}

keywords! {
    /// A state space. An access that names none is generic. `Cluster` is the shared memory of all blocks of the cluster,
    /// in which no variable is declared.
    Space {
        Global = "global",
        Shared = "shared" | "shared::cta",
        Cluster = "shared::cluster",
        Local = "local",
        Const = "const",
        Param = "param" | "param::entry" | "param::func",
    }
}

keywords! {
    Rounding { Nearest = "rn", Zero = "rz", Down = "rm", Up = "rp", }
}

keywords! {
    /// How an access takes part in the memory model. `ReadOnly` is `ld.global.nc` and its like.
    Order {
        Weak = "weak", ReadOnly = "nc", Volatile = "volatile",
        Relaxed = "relaxed", Acquire = "acquire", Release = "release", AcquireRelease = "acq_rel",
    }
}

impl Order {
    /// Whether the access is meant to race with others.
    pub fn is_strong(self) -> bool {
        !matches!(self, Order::Weak | Order::ReadOnly)
    }

    pub fn acquires(self) -> bool {
        matches!(self, Order::Acquire | Order::AcquireRelease)
    }

    pub fn releases(self) -> bool {
        matches!(self, Order::Release | Order::AcquireRelease)
    }

    /// Whether it acquires or releases.
    pub fn synchronises(self) -> bool {
        self.acquires() || self.releases()
    }
}

keywords! {
    /// The threads with which an access or a fence synchronises. Nothing is wider than one device here.
    Scope { Block = "cta", Cluster = "cluster", Device = "gpu" | "gl" | "sys", }
}
