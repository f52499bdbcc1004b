//! The nodes that copy. Each way to describe a copy can add one, set one, and set one in an executable graph.

use abi::memory::copy::{CopySide, Memcpy3d};
use abi::memory::pointer::Pointer;

use crate::memory::describing::{BoxCopy, Direction, from_symbol, linear, to_symbol};
use crate::prelude::*;

calls!(
    fn cudaGraphAddMemcpyNode(
        call: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        copy: In<BoxCopy>,
    ) -> Result {
        let copy = copy.get()?.for_driver()?;
        Ok(cuGraphAddMemcpyNode(node, graph, after, count, &copy, call.context)?)
    }

    fn cudaGraphAddMemcpyNode1D(
        call: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        to: Pointer,
        from: Pointer,
        bytes: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let copy = linear(to, from, bytes, direction)?;
        Ok(cuGraphAddMemcpyNode(node, graph, after, count, &copy, call.context)?)
    }

    fn cudaGraphAddMemcpyNodeToSymbol(
        call: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        symbol: usize,
        from: Pointer,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let copy = to_symbol(symbol, from, bytes, offset, direction)?;
        Ok(cuGraphAddMemcpyNode(node, graph, after, count, &copy, call.context)?)
    }

    fn cudaGraphAddMemcpyNodeFromSymbol(
        call: Call,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        to: Pointer,
        symbol: usize,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let copy = from_symbol(to, symbol, bytes, offset, direction)?;
        Ok(cuGraphAddMemcpyNode(node, graph, after, count, &copy, call.context)?)
    }

    fn cudaGraphMemcpyNodeSetParams(_: Call, node: Handle, copy: In<BoxCopy>) -> Result {
        let copy = copy.get()?.for_driver()?;
        Ok(cuGraphMemcpyNodeSetParams(node, &copy)?)
    }

    fn cudaGraphMemcpyNodeSetParams1D(
        _: Call,
        node: Handle,
        to: Pointer,
        from: Pointer,
        bytes: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let copy = linear(to, from, bytes, direction)?;
        Ok(cuGraphMemcpyNodeSetParams(node, &copy)?)
    }

    fn cudaGraphMemcpyNodeSetParamsToSymbol(
        _: Call,
        node: Handle,
        symbol: usize,
        from: Pointer,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let copy = to_symbol(symbol, from, bytes, offset, direction)?;
        Ok(cuGraphMemcpyNodeSetParams(node, &copy)?)
    }

    fn cudaGraphMemcpyNodeSetParamsFromSymbol(
        _: Call,
        node: Handle,
        to: Pointer,
        symbol: usize,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let copy = from_symbol(to, symbol, bytes, offset, direction)?;
        Ok(cuGraphMemcpyNodeSetParams(node, &copy)?)
    }

    fn cudaGraphExecMemcpyNodeSetParams(
        call: Call,
        executable: Handle,
        node: Handle,
        copy: In<BoxCopy>,
    ) -> Result {
        let copy = copy.get()?.for_driver()?;
        Ok(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, call.context)?)
    }

    fn cudaGraphExecMemcpyNodeSetParams1D(
        call: Call,
        executable: Handle,
        node: Handle,
        to: Pointer,
        from: Pointer,
        bytes: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let copy = linear(to, from, bytes, direction)?;
        Ok(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, call.context)?)
    }

    fn cudaGraphExecMemcpyNodeSetParamsToSymbol(
        call: Call,
        executable: Handle,
        node: Handle,
        symbol: usize,
        from: Pointer,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let copy = to_symbol(symbol, from, bytes, offset, direction)?;
        Ok(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, call.context)?)
    }

    fn cudaGraphExecMemcpyNodeSetParamsFromSymbol(
        call: Call,
        executable: Handle,
        node: Handle,
        to: Pointer,
        symbol: usize,
        bytes: u64,
        offset: u64,
        direction: Raw<Direction>,
    ) -> Result {
        let copy = from_symbol(to, symbol, bytes, offset, direction)?;
        Ok(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, call.context)?)
    }

    fn cudaGraphMemcpyNodeGetParams(_: Call, node: Handle, copy: Out<BoxCopy>) -> Result {
        let nowhere = CopySide::host(Pointer::default());
        let mut found = Memcpy3d::linear(nowhere, nowhere, 0);
        cuGraphMemcpyNodeGetParams(node, &mut found)?;
        copy.fill(|| BoxCopy::from_driver(found))
    }
);
