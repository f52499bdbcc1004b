//! A kernel that calls one function of the math library, as a compiler's output does.

use std::sync::Arc;

use ptxvk_math::{Function, PREFIX, Parameter};
use ptxvk_reference::ptx::Module;
use ptxvk_reference::{Interpreter, Shape};

/// Their bits. Outputs take none, and an array's elements are all that are left.
pub type Arguments = [u64; 4];
/// The bits of the result, and after it of the outputs.
pub type Results = [u64; 2];
/// A thread's part of the kernel's data: its arguments, and then its results.
pub type Row = [u64; 6];

/// The threads of a block.
pub const BLOCK: usize = 32;

const RESULTS_AT: usize = size_of::<Arguments>();

/// A module whose kernel `k(data)` makes a call for each row.
pub fn kernel(function: &Function) -> String {
    let mut code = String::new();
    let mut next_result = RESULTS_AT + 8 * usize::from(function.result.is_some());
    for (index, parameter) in function.parameters.iter().enumerate() {
        let bits = parameter.bits(64);
        code += &match parameter {
            Parameter::Value(_) => format!("ld.global.b{bits} %b{bits}, [%row + {}];\n", 8 * index),
            Parameter::Output(_) => {
                let at = next_result;
                next_result += 8;
                format!("add.u64 %b64, %row, {at}; cvta.global.u64 %b64, %b64;\n")
            }
            Parameter::Array(ty) => local_array(index, ty.bits()),
            Parameter::Ignored => "mov.u64 %b64, 0;\n".to_owned(),
        };
        code += &format!(".param .b{bits} p{index}; st.param.b{bits} [p{index}], %b{bits};\n");
    }
    let arguments = Vec::from_iter((0..function.parameters.len()).map(|index| format!("p{index}")));
    let callee = format!("{PREFIX}{}, ({})", function.name, arguments.join(", "));
    code += &match function.result.map(|ty| ty.bits()) {
        Some(bits) => format!(
            ".param .b{bits} result; call.uni (result), {callee};
            ld.param.b{bits} %b{bits}, [result]; st.global.b{bits} [%row + {RESULTS_AT}], %b{bits};"
        ),
        None => format!("call.uni {callee};"),
    };
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{}
        .visible .entry k(.param .u64 data) {{
            .reg .b32 %block, %thread, %b32; .reg .b64 %row, %b64;
            mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x; mad.lo.u32 %thread, %block, {BLOCK}, %thread;
            ld.param.u64 %row, [data]; mad.wide.u32 %row, %thread, {}, %row;
            {code}
        }}",
        function.declaration(64),
        size_of::<Row>(),
    )
}

/// Packs the arguments from `first` on, and leaves their address in `%b64`.
fn local_array(first: usize, bits: u32) -> String {
    let mut code = format!(".local .align 8 .b8 array[{RESULTS_AT}];\n");
    for (element, from) in (0..).zip((8 * first..RESULTS_AT).step_by(8)) {
        let to = element * bits / 8;
        code += &format!(
            "ld.global.b{bits} %b{bits}, [%row + {from}]; st.local.b{bits} [array + {to}], %b{bits};\n"
        );
    }
    code + "cvta.local.u64 %b64, array;\n"
}

/// The kernel's data, filled up to whole blocks.
pub fn rows(calls: &[Arguments]) -> Vec<Row> {
    let mut rows = Vec::from_iter(calls.iter().map(|&[a, b, c, d]| [a, b, c, d, 0, 0]));
    rows.resize(calls.len().next_multiple_of(BLOCK), Row::default());
    rows
}

/// What the kernel has left in a row.
pub fn results(row: Row) -> Results {
    [row[4], row[5]]
}

/// The kernel of a function, on the interpreter.
pub struct Interpreted(Arc<Module>);

impl Interpreted {
    /// Parses and links it.
    pub fn new(function: &Function) -> Interpreted {
        let module =
            Module::parse(function.name, &kernel(function)).unwrap_or_else(|error| panic!("{error}"));
        Interpreted(Arc::new(module))
    }

    /// The results of each call.
    pub fn call(&self, calls: &[Arguments]) -> Result<Vec<Results>, ptxvk_reference::Error> {
        let mut rows = rows(calls);
        let mut machine = Interpreter::new(64);
        let program = machine.load(self.0.clone())?;
        let data = machine.memory.allocate(size_of_val(&rows[..]) as u64, 8)?;
        machine.memory.write(data, bytemuck::cast_slice(&rows))?;
        let blocks = (rows.len() / BLOCK) as u32;
        let shape =
            Shape { grid: [blocks, 1, 1], block: [BLOCK as u32, 1, 1], shared_bytes: 0, cluster: None };
        machine.run(&program, "k", shape, &[data.to_le_bytes().to_vec()])?;
        machine.memory.read(data, bytemuck::cast_slice_mut(&mut rows))?;
        Ok(rows.into_iter().take(calls.len()).map(results).collect())
    }
}
