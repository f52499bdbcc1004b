//! Builds branches and loops.

use super::*;

impl Builder<'_> {
    /// Ends the current block, and goes on in `next`.
    pub fn finish(&mut self, exit: Exit, next: Block) {
        self.f.blocks[self.block].exit = exit;
        self.block = next;
    }

    pub fn if_else(
        &mut self,
        condition: Value,
        when_true: impl FnOnce(&mut Self) -> Vec<Value>,
        when_false: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(holds) = self.f.as_constant(condition) {
            return if holds != 0 { when_true(self) } else { when_false(self) };
        }
        let [first, second, join] = [(); 3].map(|()| self.f.new_block());
        self.finish(Exit::branch(condition, first, second), first);
        let results = when_true(self);
        self.finish(Exit::Jump(Edge { target: join, args: results[..].into() }), second);
        let args = when_false(self).into();
        self.finish(Exit::Jump(Edge { target: join, args }), join);
        results.into_iter().map(|result| self.f.new_parameter(join, self.f.ty(result))).collect()
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let then = |b: &mut Self| {
            then(b);
            Vec::new()
        };
        self.if_else(condition, then, |_| Vec::new());
    }

    /// `usual`, unless the condition holds: only then is `rare` computed.
    pub fn unless(&mut self, condition: Value, usual: Value, rare: impl FnOnce(&mut Self) -> Value) -> Value {
        self.if_else(condition, |b| vec![rare(b)], |_| vec![usual])[0]
    }

    /// Goes to `targets[index]`, by a tree of branches as deep as the logarithm of their number.
    pub fn dispatch(&mut self, index: Value, targets: &[Block]) {
        let mut work = vec![(self.block, 0..targets.len())];
        while let Some((block, range)) = work.pop() {
            self.block = block;
            self.f.blocks[block].exit = if range.len() == 1 {
                Exit::jump(targets[range.start])
            } else {
                let middle = range.start.midpoint(range.end);
                let low = self.f.new_block();
                let high = self.f.new_block();
                work.extend([(low, range.start..middle), (high, middle..range.end)]);
                Exit::branch(self.below(index, middle as u64), low, high)
            };
        }
    }

    /// Goes on in a new entry block, and returns the one that was.
    pub fn start_anew(&mut self) -> Block {
        self.block = self.f.new_block();
        std::mem::replace(&mut self.f.entry, self.block)
    }

    /// Leaves for `target` if the condition holds.
    pub fn leave_if(&mut self, condition: Value, target: Block) {
        let next = self.f.new_block();
        self.finish(Exit::branch(condition, target, next), next);
    }

    /// Runs `body` on a state until it says to stop, and returns the last state that it gave.
    pub fn repeat(
        &mut self,
        first: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Value, Vec<Value>),
    ) -> Vec<Value> {
        let header = self.f.new_block();
        let after = self.f.new_block();
        let state: Vec<_> =
            first.iter().map(|&value| self.f.new_parameter(header, self.f.ty(value))).collect();
        self.finish(Exit::Jump(Edge { target: header, args: first.into() }), header);
        let (goes_on, next) = body(self, &state);
        self.finish(
            Exit::Branch(goes_on, [Edge { target: header, args: next[..].into() }, after.into()]),
            after,
        );
        next
    }

    /// Runs `body` on a state and each number below `count`, which is at least 1.
    pub fn count_to(
        &mut self,
        count: Value,
        first: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let first = [first, &[self.word(0)]].concat();
        let mut last = self.repeat(&first, |b, state| {
            let index = state[state.len() - 1];
            let state = &state[..state.len() - 1];
            let state = body(b, index, state);
            let next = b.add(index, 1);
            (b.below(next, count), [state, vec![next]].concat())
        });
        last.pop();
        last
    }
}
