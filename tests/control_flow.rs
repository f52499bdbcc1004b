//! Seeded random control-flow graphs, with barriers and exits anywhere, against a direct simulation.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use crate::support::validate;
use ptxvk_reference::forms::Random;
use ptxvk_runtime::{Device, Shape};
use ptxvk_translator::Module;

/// More than a warp, and not whole subgroups.
const THREADS: usize = 44;
/// A thread visits at most this many nodes.
const FUEL: u32 = 150;

#[derive(Clone, Copy)]
enum Way {
    Node(usize),
    Return,
    /// Stores the thread's own value once more, changed, and returns.
    Farewell,
}

/// Stirs the thread's two values, perhaps trades with its neighbour, and branches on a bit of one of them.
struct Node {
    salt: u32,
    trades: bool,
    /// `common` starts the same in all threads, and `own` does not.
    tests_own: bool,
    /// The first way is taken unless these bits are all clear.
    mask: u32,
    ways: [Way; 2],
}

fn random_graph(seed: u64) -> Vec<Node> {
    let mut random = Random(seed);
    let count = 3 + random.index(22);
    let (trading, diverging) = ([0, 25, 25][random.index(3)], [0, 0, 10, 50][random.index(4)]);
    let node = |index: usize| {
        let onward = |random: &mut Random| {
            Way::Node(if random.below(100) < 25 {
                random.index(count)
            } else {
                (index + 1 + random.index(3)) % count
            })
        };
        let leaves = random.below(100) < 15;
        let ways = [
            onward(&mut random),
            if leaves { [Way::Return, Way::Farewell][random.index(2)] } else { onward(&mut random) },
        ];
        let tests_own = random.index(100) < if leaves { 70 } else { diverging };
        Node {
            salt: random.below(u64::MAX) as u32,
            trades: random.below(100) < trading,
            tests_own,
            mask: if leaves { 0x70000 } else { 0x10000 },
            ways,
        }
    };
    (0..count).map(node).collect()
}

fn to_ptx(graph: &[Node]) -> String {
    let mut text = format!(
        ".version 7.0\n.target sm_70\n.address_size 64
        .entry graph(.param .u64 out) {{
        .shared .u32 board[{THREADS}];
        .reg .pred %p; .reg .u32 %own, %common, %fuel, %mine, %next, %x; .reg .u64 %out;
        mov.u32 %own, %tid.x; ld.param.u64 %out, [out]; mad.wide.u32 %out, %own, 4, %out;
        mad.lo.u32 %mine, %own, 4, board; st.shared.u32 [%mine], %own;
        add.u32 %next, %own, 1; rem.u32 %next, %next, {THREADS}; mad.lo.u32 %next, %next, 4, board;\n"
    );
    for (index, node) in graph.iter().enumerate() {
        let Node { salt, mask, .. } = node;
        writeln!(text, "node{index}: mad.lo.u32 %own, %own, 747796405, {salt}; mad.lo.u32 %common, %common, 1664525, {salt};").unwrap();
        if node.trades {
            text += "st.shared.u32 [%mine], %own; barrier.sync 0; ld.shared.u32 %x, [%next]; barrier.sync 0; xor.b32 %own, %own, %x;\n";
        }
        let tested = if node.tests_own { "%own" } else { "%common" };
        writeln!(
            text,
            "st.global.u32 [%out], %own; add.u32 %fuel, %fuel, 1; setp.eq.u32 %p, %fuel, {FUEL}; @%p ret;"
        )
        .unwrap();
        writeln!(text, "and.b32 %x, {tested}, {mask}; setp.ne.u32 %p, %x, 0;").unwrap();
        for (guard, way) in ["@%p ", ""].into_iter().zip(node.ways) {
            match way {
                Way::Node(target) => writeln!(text, "{guard}bra node{target};").unwrap(),
                Way::Return => writeln!(text, "{guard}ret;").unwrap(),
                Way::Farewell => writeln!(text, "not.b32 %x, %own; st.global.u32 [%out], %x; ret;").unwrap(),
            }
        }
    }
    text + "}"
}

#[derive(Clone, Copy)]
struct Thread {
    own: u32,
    common: u32,
    fuel: u32,
    /// Absent once it has ended.
    node: Option<usize>,
}

impl Thread {
    /// Runs from the start of a node to the next trade, or to the end.
    fn run(&mut self, graph: &[Node]) {
        while let Some(node) = self.node.map(|index| &graph[index]) {
            self.own = self.own.wrapping_mul(747_796_405).wrapping_add(node.salt);
            self.common = self.common.wrapping_mul(1_664_525).wrapping_add(node.salt);
            if node.trades {
                return;
            }
            self.branch(node);
        }
    }

    fn branch(&mut self, node: &Node) {
        self.fuel += 1;
        let tested = if node.tests_own { self.own } else { self.common };
        self.node = match node.ways[usize::from(tested & node.mask == 0)] {
            _ if self.fuel == FUEL => None,
            Way::Node(next) => Some(next),
            Way::Return => None,
            Way::Farewell => {
                self.own = !self.own;
                None
            }
        };
    }
}

fn simulate(graph: &[Node]) -> Vec<u32> {
    let mut board: Vec<u32> = (0..THREADS as u32).collect();
    let mut threads: Vec<_> =
        board.iter().map(|&own| Thread { own, common: 0, fuel: 0, node: Some(0) }).collect();
    while threads.iter().any(|thread| thread.node.is_some()) {
        for (thread, shown) in threads.iter_mut().zip(&mut board) {
            thread.run(graph);
            *shown = thread.node.map_or(*shown, |_| thread.own);
        }
        for (index, thread) in threads.iter_mut().enumerate() {
            if let Some(node) = thread.node {
                thread.own ^= board[(index + 1) % THREADS];
                thread.branch(&graph[node]);
            }
        }
    }
    threads.iter().map(|thread| thread.own).collect()
}

/// Returns the reason for the thread form.
fn check(device: &Device, name: &str, graph: &[Node]) -> String {
    let text = to_ptx(graph);
    let mut options = device.options();
    // Without the block's size, a thread's own word of shared memory looks like an exchange between lanes.
    options.block = graph.len().is_multiple_of(2).then_some([THREADS as u32, 1, 1]);
    let translated = Arc::new(Module::parse(name, &text).unwrap()).translate("graph", &options).unwrap();
    validate(&translated.spirv);
    let kernel = device.load_translated(vec![translated]).unwrap().kernel("graph").unwrap();
    let (out, mut stream) = (device.allocate(4 * THREADS as u64).unwrap(), device.stream().unwrap());
    stream.launch(&kernel, Shape::linear(1, THREADS as u32), &[(&out).into()]).unwrap();
    assert_eq!(stream.read::<u32>(&out).unwrap(), simulate(graph), "{name}:\n{text}");
    kernel.description().thread_form_reason.clone()
}

/// `PTXVK_SEEDS` asks for more of them.
#[test]
fn random_graphs_run_in_every_form() {
    let device = Device::open().unwrap();
    let seeds = std::env::var("PTXVK_SEEDS").map_or(60, |count| count.parse().unwrap());
    let reasons: BTreeSet<_> =
        (0..seeds).map(|seed| check(&device, &format!("seed {seed}"), &random_graph(seed))).collect();
    for form in ["no barriers", "the whole block", "have not exited", "exchange words", "different ways"] {
        assert!(reasons.iter().any(|reason| reason.contains(form)), "`{form}` is not among {reasons:?}");
    }
}

fn chain(length: usize, mask: u32, other_way: impl Fn(usize) -> Way) -> Vec<Node> {
    let next = |index| if index + 1 < length { Way::Node(index + 1) } else { Way::Return };
    let node = |index| Node {
        salt: 12345 + index as u32,
        trades: false,
        tests_own: true,
        mask,
        ways: [next(index), other_way(index)],
    };
    (0..length).map(node).collect()
}

/// lavapipe ignores conditions that are nested more than 80 deep.
#[test]
fn deep_nests_of_branches_and_loops_run() {
    let device = Device::open().unwrap();
    check(&device, "early exits", &chain(130, 0x7f0000, |_| Way::Farewell));
    check(
        &device,
        "branches",
        &chain(200, 0x3f0000, |index| Way::Node((199 - index).max(index + 1).min(199))),
    );
    check(
        &device,
        "loops",
        &chain(90, 0x70000, |index| Way::Node(if index < 45 { index + 1 } else { 89 - index })),
    );
}
