//! Cube maps, as the CUDA programming guide's "Cubemap Textures" describes them.

use std::ops::Neg;

/// The layer of a face within its cube, from 0 to 5.
#[derive(Clone, Copy)]
pub struct Face(usize);

/// One of x, y and z, with or against its direction.
#[derive(Clone, Copy)]
enum Along {
    Plus(usize),
    Minus(usize),
}

const X: usize = 0;
const Y: usize = 1;
const Z: usize = 2;

/// For each face: the way that it looks, and the ways in which s and t grow on it.
const AXES: [[Along; 3]; 6] = {
    use Along::{Minus, Plus};
    [
        [Plus(X), Minus(Z), Minus(Y)],
        [Minus(X), Plus(Z), Minus(Y)],
        [Plus(Y), Plus(X), Plus(Z)],
        [Minus(Y), Plus(X), Minus(Z)],
        [Plus(Z), Plus(X), Minus(Y)],
        [Minus(Z), Minus(X), Minus(Y)],
    ]
};

impl Face {
    pub fn layer(self) -> i64 {
        self.0 as i64
    }

    /// The face of the greatest component. Of equal ones, the last wins.
    fn toward<T: Copy, K: Ord>(vector: &[T], magnitude: fn(T) -> K, is_negative: fn(T) -> bool) -> Face {
        let axis = [X, Y, Z].into_iter().max_by_key(|&axis| magnitude(vector[axis])).unwrap_or(Z);
        Face(2 * axis + usize::from(is_negative(vector[axis])))
    }

    /// How far a vector goes outward, along s and along t.
    fn project<T: Copy + Neg<Output = T>>(self, vector: &[T]) -> [T; 3] {
        AXES[self.0].map(|along| match along {
            Along::Plus(axis) => vector[axis],
            Along::Minus(axis) => -vector[axis],
        })
    }

    /// The texel at a position, which one step past an edge is on the next face. Past a corner, it is the nearest
    /// over the left or right edge.
    pub fn texel(self, [x, y]: [i64; 2], side: i64) -> (Face, [i64; 2]) {
        let inside = 0..side;
        if inside.contains(&x) && inside.contains(&y) {
            return (self, [x, y]);
        }
        let y = if inside.contains(&x) { y } else { y.clamp(0, side - 1) };
        // In half texels from the centre, the next face is at `side`, and its outermost texels at one less.
        let [s, t] = [x, y].map(|position| (2 * position + 1 - side).clamp(-side, side));
        let mut vector = [0; 3];
        for (along, distance) in AXES[self.0].into_iter().zip([side - 1, s, t]) {
            match along {
                Along::Plus(axis) => vector[axis] = distance,
                Along::Minus(axis) => vector[axis] = -distance,
            }
        }
        let next = Face::toward(&vector, i64::abs, i64::is_negative);
        let [_, s, t] = next.project(&vector);
        (next, [s, t].map(|centred| (centred + side - 1) / 2))
    }
}

/// Where a direction meets the cube.
pub struct Projection {
    pub face: Face,
    outward: f32,
    /// s and t, from -1 to 1.
    point: [f32; 2],
}

impl Projection {
    pub fn new(direction: &[f32]) -> Projection {
        let face = Face::toward(direction, |component| component.abs().to_bits(), f32::is_sign_negative);
        let [outward, s, t] = face.project(direction);
        Projection { face, outward, point: [s / outward, t / outward] }
    }

    /// The point in normalised coordinates.
    pub fn coordinates(&self) -> [f32; 2] {
        self.point.map(|along| (along + 1.0) * 0.5)
    }

    /// How those change, if the direction changes so.
    pub fn gradient(&self, change: &[f32]) -> [f32; 2] {
        let [outward, along @ ..] = self.face.project(change);
        [0, 1].map(|axis| (along[axis] - self.point[axis] * outward) / self.outward * 0.5)
    }
}
