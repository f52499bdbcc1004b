//! How the time and the memory of translation grow with a kernel's size.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use ptxvk_bench::Result;
use ptxvk_bench::table::Table;
use ptxvk_runtime::translator::{Module, Options};

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        HELD.fetch_sub(layout.size(), Relaxed);
        PEAK.fetch_max(HELD.fetch_add(size, Relaxed) + size, Relaxed);
        // SAFETY: as the caller promises.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Five instructions of each kind of kernel. `#` is their number and `$` the next, and what follows `|` comes in
/// reverse order at the end.
const UNITS: [(&str, &str); 4] = [
    (
        "straight",
        "ld.global.u32 %t#, [%at]; mad.lo.u32 %r$, %r#, %t#, #; shr.u32 %t#, %r$, 3; xor.b32 %r$, %r$, %t#; st.global.u32 [%at], %r$;|",
    ),
    (
        "branchy",
        "mov.u32 %r$, %r#; setp.lt.u32 %p, %r#, #; @%p bra end#; mad.lo.u32 %r$, %r#, %r#, 1; st.global.u32 [%at], %r$; end#:|",
    ),
    (
        "nested",
        "mad.lo.u32 %r$, %r#, %r#, #; setp.lt.u32 %p, %r$, #; @%p bra end#;|end#: add.u32 %t0, %t0, %r$; st.global.u32 [%at], %t0;",
    ),
    ("calls", "call (%t#), square, (%r#); add.u32 %r$, %t#, #; st.global.u32 [%at], %r$;|"),
];

fn kernel(unit: &str, instructions: usize) -> String {
    let (count, (opening, closing)) = (instructions / 5, unit.split_once('|').unwrap_or_default());
    let numbered = |text: &str, index: usize| {
        text.replace('#', &index.to_string()).replace('$', &(index + 1).to_string()) + "\n"
    };
    let body: String = (0..count)
        .map(|index| numbered(opening, index))
        .chain((0..count).rev().map(|index| numbered(closing, index)))
        .collect();
    format!(
        ".version 7.0\n.target sm_70\n.address_size 64
        .func (.reg .u32 %y) square(.reg .u32 %x) {{ mul.lo.u32 %y, %x, %x; ret; }}
        .entry k(.param .u64 at) {{ .reg .pred %p; .reg .u32 %r<{0}>, %t<{0}>; .reg .u64 %at;
        ld.param.u64 %at, [at]; mov.u32 %r0, %tid.x;\n{body}}}",
        count + 1
    )
}

pub fn run(options: &Options) -> Result<()> {
    let mut table = Table::new(["100,000 instructions over 10,000", "time", "memory", "seconds for 100,000"]);
    for (name, unit) in UNITS {
        // Both sizes are timed over as many instructions, and in turn, since a machine's speed drifts.
        let measure = |instructions: usize| -> Result<[f64; 2]> {
            let (text, repeats) = (kernel(unit, instructions), 100_000 / instructions);
            PEAK.store(HELD.load(Relaxed), Relaxed);
            let start = Instant::now();
            (0..repeats).try_for_each(|_| Module::parse(name, &text)?.translate("k", options).map(drop))?;
            Ok([
                start.elapsed().as_secs_f64() / repeats as f64,
                (PEAK.load(Relaxed) - HELD.load(Relaxed)) as f64,
            ])
        };
        let [mut small, mut large] = [[f64::INFINITY; 2]; 2];
        for _ in 0..7 {
            for (best, instructions) in [(&mut small, 10_000), (&mut large, 100_000)] {
                let [seconds, bytes] = measure(instructions)?;
                *best = [seconds.min(best[0]), bytes];
            }
        }
        let [time, memory] = [0, 1].map(|figure| format!("{:.1}", large[figure] / small[figure]));
        table.push([name, &time, &memory, &format!("{:.2}", large[0])]);
    }
    println!("{table}");
    Ok(())
}
