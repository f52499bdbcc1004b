//! How the SPIR-V and the time of translation grow with a kernel's barriers, nesting and live values, in each thread form.

use std::time::{Duration, Instant};

use ptxvk_bench::Result;
use ptxvk_bench::table::Table;
use ptxvk_runtime::translator::description::ThreadForm;
use ptxvk_runtime::translator::{Capability, Module, Options};

const FEW: usize = 30;
const MANY: usize = 10 * FEW;
const FORMS: [ThreadForm; 3] = [ThreadForm::Direct, ThreadForm::Packed, ThreadForm::Scheduled];

/// A kernel that grows in one way. In its text `#` is the number of a repetition.
struct Family {
    name: &'static str,
    /// Repeated in order.
    opening: &'static str,
    middle: &'static str,
    /// Repeated in reverse order.
    closing: &'static str,
}

/// `%n` is the same in the whole block, and `%x` is not.
const FAMILIES: &[Family] = &[
    Family {
        name: "barriers",
        opening: "st.shared.u32 [%own], %x; bar.sync 0; ld.shared.u32 %y, [%other]; mad.lo.u32 %x, %x, %y, #; bar.sync 0;",
        middle: "",
        closing: "",
    },
    Family {
        name: "shuffles",
        opening: "shfl.sync.bfly.b32 %y, %x, 9, 31, -1; mad.lo.u32 %x, %x, %y, #;",
        middle: "",
        closing: "",
    },
    Family {
        name: "barriers under uniform branches",
        opening: "setp.eq.u32 %p, %n, #; @%p bra end#; bar.sync 0; end#: mad.lo.u32 %x, %x, %x, #;",
        middle: "",
        closing: "",
    },
    Family {
        name: "counted barriers under divergent branches",
        opening: "setp.eq.u32 %p, %x, #; @%p bra end#; barrier.sync 0, 64; end#: mad.lo.u32 %x, %x, %x, #;",
        middle: "",
        closing: "",
    },
    Family {
        name: "nested branches with barriers",
        opening: "setp.eq.u32 %p, %n, #; @%p bra end#; mad.lo.u32 %x, %x, %x, #; bar.sync 0;",
        middle: "",
        closing: "end#: xor.b32 %x, %x, #; st.global.u32 [%out], %x;",
    },
    Family {
        name: "nested divergent branches",
        opening: "setp.eq.u32 %p, %x, #; @%p bra end#; mad.lo.u32 %x, %x, %x, #;",
        middle: "",
        closing: "end#: xor.b32 %x, %x, #; st.global.u32 [%out], %x;",
    },
    Family {
        name: "nested loops around a barrier",
        opening: "mov.u32 %v#, 0; top#: mad.lo.u32 %x, %x, %x, %v#;",
        middle: "bar.sync 0;",
        closing: "add.u32 %v#, %v#, 1; setp.lt.u32 %p, %v#, %n; @%p bra top#;",
    },
    Family {
        name: "values live across a loop of barriers",
        opening: "mad.lo.u32 %x, %x, %x, #; mov.u32 %v#, %x;",
        middle: "top: st.shared.u32 [%own], %x; bar.sync 0; ld.shared.u32 %x, [%other]; bar.sync 0;
                 sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra top;",
        closing: "mad.lo.u32 %x, %x, %v#, #;",
    },
    Family {
        name: "barriers, each with one more live value",
        opening: "mad.lo.u32 %x, %x, %x, #; mov.u32 %v#, %x; setp.eq.u32 %p, %n, #; @%p bra end#; bar.sync 0; end#:",
        middle: "",
        closing: "mad.lo.u32 %x, %x, %v#, #;",
    },
];

impl Family {
    /// It ends in a shuffle, so that it can be packed at any size.
    fn kernel(&self, repetitions: usize) -> String {
        let numbered = |text: &str, index: usize| text.replace('#', &index.to_string()) + "\n";
        let openings: String = (0..repetitions).map(|index| numbered(self.opening, index)).collect();
        let closings: String = (0..repetitions).rev().map(|index| numbered(self.closing, index)).collect();
        format!(
            ".version 7.0 .target sm_70 .address_size 64
            .entry k(.param .u64 out, .param .u32 n) {{
                .shared .align 4 .u32 words[1024];
                .reg .pred %p; .reg .u32 %n, %x, %y, %own, %other, %v<{repetitions}>; .reg .u64 %out;
                ld.param.u64 %out, [out]; ld.param.u32 %n, [n]; mov.u32 %x, %tid.x; mov.u32 %y, words;
                mad.lo.u32 %own, %x, 4, %y; xor.b32 %other, %x, 33; mad.lo.u32 %other, %other, 4, %y;
                {openings}{}{closings}
                shfl.sync.bfly.b32 %x, %x, 1, 31, -1; st.global.u32 [%out], %x;
            }}",
            self.middle
        )
    }
}

struct Cost {
    words: usize,
    time: Duration,
}

/// Takes the families whose names hold one of the texts, or all if there are none.
pub fn run(texts: &[String]) -> Result<()> {
    if let Some(text) = texts.iter().find(|&text| !FAMILIES.iter().any(|family| family.name.contains(text))) {
        return Err(format!("no kind of growth has `{text}` in its name").into());
    }
    let is_chosen =
        |family: &&Family| texts.is_empty() || texts.iter().any(|text| family.name.contains(text));
    let forms = FORMS.iter().flat_map(|form| [format!("{form}: size"), "time".to_owned()]);
    let mut table = Table::new([format!("{MANY} over {FEW}")].into_iter().chain(forms));
    for family in FAMILIES.iter().filter(is_chosen) {
        let mut cells = vec![family.name.to_owned()];
        for form in FORMS {
            let ratios = match (measure(family, FEW, form)?, measure(family, MANY, form)?) {
                (Some(few), Some(many)) => {
                    [many.words as f64 / few.words as f64, many.time.div_duration_f64(few.time)]
                        .map(|ratio| format!("{ratio:.1}"))
                }
                _ => ["-", "-"].map(String::from),
            };
            cells.extend(ratios);
        }
        table.push(cells);
    }
    print!("{table}");
    Ok(())
}

/// `None` if the kernel cannot have that form. The time is the best of a few.
fn measure(family: &Family, repetitions: usize, form: ThreadForm) -> Result<Option<Cost>> {
    const ROUNDS: usize = 3;
    const LONG_ENOUGH: Duration = Duration::from_secs(1);
    let mut options = Options::default();
    options.target = "nvidia".parse()?;
    options.thread_form = Some(form);
    if form == ThreadForm::Packed {
        options.target.subgroup_size = Some(8);
        options.target.capabilities.insert(Capability::AlwaysReconverges);
    }
    let module = Module::parse(family.name, &family.kernel(repetitions))?;

    let mut cost = Cost { words: 0, time: Duration::MAX };
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let kernel = module.translate("k", &options)?;
        cost = Cost { words: kernel.spirv.len(), time: cost.time.min(start.elapsed()) };
        if kernel.description.thread_form != form {
            return Ok(None);
        }
        if cost.time > LONG_ENOUGH {
            break;
        }
    }
    eprintln!("{repetitions} {}, {form}: {} words in {:.1?}", family.name, cost.words, cost.time);
    Ok(Some(cost))
}
