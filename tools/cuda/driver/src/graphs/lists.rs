//! The parallel arrays in which nodes and edges cross to and from C.

use abi::graphs::graph::EdgeData;
use cuda::graphs::dag::{Edge, Link};
use cuda::graphs::graph::refuse_loss;

use crate::prelude::*;

/// Without data, they are full dependencies.
pub fn read_links(nodes: In<Handle>, data: In<EdgeData>, count: usize) -> Result<Vec<Link>> {
    (0..count)
        .map(|index| Ok(Link { node: nodes.at(index)?, data: data.at(index).unwrap_or_default() }))
        .collect()
}

pub fn read_edges(from: In<Handle>, to: In<Handle>, data: In<EdgeData>, count: usize) -> Result<Vec<Edge>> {
    let links = read_links(from, data, count)?.into_iter().enumerate();
    links.map(|(index, link)| Ok(Edge { from: link.node, to: to.at(index)?, data: link.data })).collect()
}

/// Fills the room that an array has, with zeros past the items. A null array is left out.
fn write_column<T: Default>(array: Out<T>, room: usize, mut items: impl Iterator<Item = T>) -> Result {
    if !array.is_null() {
        (0..room).try_for_each(|index| array.set_at(index, items.next().unwrap_or_default()))?;
    }
    Ok(())
}

/// `count` holds the array's room, and then how many were written. With a null array it gets how many there are.
pub fn write_nodes(all: &[Handle], nodes: Out<Handle>, count: Out<usize>) -> Result {
    if nodes.is_null() {
        return Ok(count.set(all.len())?);
    }
    let room = count.as_in().get()?;
    write_column(nodes, room, all.iter().copied())?;
    Ok(count.set(room.min(all.len()))?)
}

pub fn write_links(all: &[Link], nodes: Out<Handle>, data: Out<EdgeData>, count: Out<usize>) -> Result {
    let all_data = all.iter().map(|link| link.data);
    if nodes.is_null() {
        require(data.is_null(), "the data of edges comes only with their nodes")?;
    } else if data.is_null() {
        refuse_loss(all_data)?;
    } else {
        write_column(data, count.as_in().get()?, all_data)?;
    }
    write_nodes(&all.iter().map(|link| link.node).collect::<Vec<_>>(), nodes, count)
}

pub fn write_edges(
    all: &[Edge],
    from: Out<Handle>,
    to: Out<Handle>,
    data: Out<EdgeData>,
    count: Out<usize>,
) -> Result {
    require(from.is_null() == to.is_null(), "the two ends of edges come only together")?;
    let room = if to.is_null() { 0 } else { count.as_in().get()? };
    let sources: Vec<_> = all.iter().map(|edge| Link { node: edge.from, data: edge.data }).collect();
    write_links(&sources, from, data, count)?;
    write_column(to, room, all.iter().map(|edge| edge.to))
}

/// A pointer to an array of the driver's, which is null if that is empty.
///
/// # Safety
///
/// The array must stay where it is for as long as the manual lets the program read it.
pub unsafe fn lend<T>(array: &[T]) -> In<T> {
    // SAFETY: the caller promises it.
    if array.is_empty() { In::NULL } else { unsafe { In::new(array.as_ptr()) } }
}
