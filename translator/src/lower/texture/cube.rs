//! Cube maps: from a direction to a face and a point on it, and over the edge to the next face.
//!
//! The CUDA programming guide, "Cubemap Textures", gives the faces' order and their axes:
//!
//! | face | looks along | s | t |
//! | --- | --- | --- | --- |
//! | 0, 1 | +x, -x | -z, +z | -y |
//! | 2, 3 | +y, -y | +x | +z, -z |
//! | 4, 5 | +z, -z | +x, -x | -y |

use crate::ir::{Binary, Builder, Float, FloatOp, Type, Value};
use crate::ptx::Format;
use crate::texture::CUBE_FACES;

const SIGN: u64 = 1 << 31;

/// What the components of a vector are.
#[derive(Clone, Copy)]
enum Number {
    Float,
    Integer,
}

/// One of the six. If it looks along neither x nor y, it looks along z.
#[derive(Clone, Copy)]
pub struct Face {
    is_x: Value,
    is_y: Value,
    is_negative: Value,
}

/// A vector in the axes of a face.
#[derive(Clone, Copy)]
struct OnFace {
    outward: Value,
    s: Value,
    t: Value,
}

pub struct FaceTexel {
    /// From 0 to 5.
    pub face: Value,
    pub x: Value,
    pub y: Value,
}

/// Where a direction meets the cube.
pub struct Projection {
    pub face: Face,
    outward: Value,
    /// s and t, from -1 to 1.
    point: [Value; 2],
}

impl Projection {
    pub fn new(b: &mut Builder, direction: &[Value]) -> Projection {
        let direction = [direction[0], direction[1], direction[2]];
        let face = Face::toward(b, direction, Number::Float);
        let OnFace { outward, s, t } = face.project(b, direction, Number::Float);
        let point = [s, t].map(|along| float(b, FloatOp::Divide, along, outward));
        Projection { face, outward, point }
    }

    /// The point in normalised coordinates.
    pub fn coordinates(&self, b: &mut Builder) -> Vec<Value> {
        let one = b.word(Format::F32.power_of_two(0));
        let coordinate = |along| {
            let from_edge = float(b, FloatOp::Add, along, one);
            halve(b, from_edge)
        };
        self.point.map(coordinate).into()
    }

    /// How those change, if the direction changes so. That is the quotient rule.
    pub fn gradient(&self, b: &mut Builder, change: &[Value]) -> Vec<Value> {
        let change = self.face.project(b, [change[0], change[1], change[2]], Number::Float);
        let derivative = |(along, change_along)| {
            let by_distance = float(b, FloatOp::Multiply, along, change.outward);
            let difference = float(b, FloatOp::Subtract, change_along, by_distance);
            let quotient = float(b, FloatOp::Divide, difference, self.outward);
            halve(b, quotient)
        };
        self.point.into_iter().zip([change.s, change.t]).map(derivative).collect()
    }
}

/// The layer at which a cube starts, among so many. A cube past the last stands for the last.
pub fn first_face(b: &mut Builder, cube: Value, layers: Value) -> Value {
    let faces = u64::from(CUBE_FACES);
    let layers = b.binary(Binary::Maximum { signed: false }, layers, faces);
    let cubes = b.binary(Binary::Divide { signed: false }, layers, faces);
    let last = b.sub(cubes, 1);
    let cube = b.umin(cube, last);
    b.mul(cube, faces)
}

impl Face {
    /// The face of the greatest component. Of equal ones z wins, and then y, as Vulkan recommends.
    fn toward(b: &mut Builder, direction: [Value; 3], number: Number) -> Face {
        let [x, y, z] = direction.map(|component| number.magnitude(b, component));
        let most_of_others = b.binary(Binary::Maximum { signed: false }, y, z);
        let is_x = b.above(x, most_of_others);
        let y_beats_z = b.above(y, z);
        let is_not_x = b.not(is_x);
        let is_y = b.and(is_not_x, y_beats_z);
        let y_or_z = b.select(is_y, direction[1], direction[2]);
        let major = b.select(is_x, direction[0], y_or_z);
        Face { is_x, is_y, is_negative: b.less(major, 0) }
    }

    fn number(self, b: &mut Builder) -> Value {
        let positive_faces = [0, 2, 4].map(|face| b.word(face));
        let positive = self.choose(b, positive_faces);
        let step = b.bits_if(self.is_negative, Type::I32, 1);
        b.add(positive, step)
    }

    /// One of three values, by the axis that it looks along.
    fn choose(self, b: &mut Builder, [if_x, if_y, if_z]: [Value; 3]) -> Value {
        let otherwise = b.select(self.is_y, if_y, if_z);
        b.select(self.is_x, if_x, otherwise)
    }

    /// A value, negated on the faces that look along a negative axis.
    fn signed(self, b: &mut Builder, value: Value, number: Number) -> Value {
        let negated = number.negate(b, value);
        b.select(self.is_negative, negated, value)
    }

    fn project(self, b: &mut Builder, [x, y, z]: [Value; 3], number: Number) -> OnFace {
        let [signed_x, signed_y, signed_z] = [x, y, z].map(|component| self.signed(b, component, number));
        let down = number.negate(b, y);
        let s_if_x = number.negate(b, signed_z);
        OnFace {
            outward: self.choose(b, [signed_x, signed_y, signed_z]),
            s: self.choose(b, [s_if_x, x, signed_x]),
            t: self.choose(b, [down, signed_z, down]),
        }
    }

    /// The inverse of [`Face::project`], for integers.
    fn unproject(self, b: &mut Builder, OnFace { outward, s, t }: OnFace) -> [Value; 3] {
        let [major, signed_s, signed_t] = [outward, s, t].map(|value| self.signed(b, value, Number::Integer));
        let up = b.negate(t);
        let z_if_x = b.negate(signed_s);
        [
            self.choose(b, [major, s, signed_s]),
            self.choose(b, [up, major, up]),
            self.choose(b, [z_if_x, signed_t, major]),
        ]
    }

    /// The texel at a position. If `may_cross`, one step past an edge lies the next face.
    pub fn texel(self, b: &mut Builder, [x, y]: [Value; 2], side: Value, may_cross: Value) -> FaceTexel {
        // Taken without its sign, -1 is the greatest position.
        let furthest = b.binary(Binary::Maximum { signed: false }, x, y);
        let is_inside = b.below(furthest, side);
        let is_outside = b.not(is_inside);
        let crosses = b.and(may_cross, is_outside);
        let same = vec![self.number(b), x, y];
        let found = b.if_else(crosses, |b| self.across_edge(b, [x, y], side).into(), |_| same);
        FaceTexel { face: found[0], x: found[1], y: found[2] }
    }

    /// The face, x and y of a texel past an edge. Past a corner, it is the nearest over the left or right edge.
    fn across_edge(self, b: &mut Builder, [x, y]: [Value; 2], side: Value) -> [Value; 3] {
        // In half texels from the cube's centre, the faces are at `side`, and the outermost texels at `last`.
        let last = b.sub(side, 1);
        let mut from_centre = |position: Value, limit: Value| {
            let doubled = b.shl(position, 1);
            let centred = b.sub(doubled, last);
            let least = b.negate(limit);
            let raised = b.binary(Binary::Maximum { signed: true }, centred, least);
            b.binary(Binary::Minimum { signed: true }, raised, limit)
        };
        let s = from_centre(x, side);
        let t_past_edge = from_centre(y, side);
        let t_inside = from_centre(y, last);
        let x_is_inside = b.below(x, side);
        let t = b.select(x_is_inside, t_past_edge, t_inside);

        let direction = self.unproject(b, OnFace { outward: last, s, t });
        let face = Face::toward(b, direction, Number::Integer);
        let OnFace { s, t, .. } = face.project(b, direction, Number::Integer);
        let [x, y] = [s, t].map(|centred| {
            let doubled = b.add(centred, last);
            b.shr(doubled, 1)
        });
        [face.number(b), x, y]
    }
}

impl Number {
    fn negate(self, b: &mut Builder, value: Value) -> Value {
        match self {
            Number::Float => b.xor(value, SIGN),
            Number::Integer => b.negate(value),
        }
    }

    /// Bits that are ordered as the absolute values are.
    fn magnitude(self, b: &mut Builder, value: Value) -> Value {
        match self {
            Number::Float => b.and(value, SIGN - 1),
            Number::Integer => {
                let negated = b.negate(value);
                b.binary(Binary::Maximum { signed: true }, value, negated)
            }
        }
    }
}

fn float(b: &mut Builder, op: FloatOp, x: Value, y: Value) -> Value {
    b.float(Float::new(op, Format::F32), &[x, y])
}

fn halve(b: &mut Builder, x: Value) -> Value {
    let half = b.word(Format::F32.power_of_two(-1));
    float(b, FloatOp::Multiply, x, half)
}
