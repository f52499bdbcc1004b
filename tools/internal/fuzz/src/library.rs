//! Calls of the math library.

use ptxvk_math::{FUNCTIONS, Function, PREFIX, Parameter, Type};

use crate::generator::Generator;

impl Generator {
    /// Pointers lead into the thread's own local memory.
    pub fn library_call(&mut self) -> String {
        let function = &FUNCTIONS[self.random.index(FUNCTIONS.len())];
        let mut text = "cvta.local.u64 %q0, %local; add.u64 %q1, %q0, 8; ".to_owned();
        let mut pointers = ["%q0", "%q1"].into_iter();
        let mut arguments = Vec::new();
        for (index, &parameter) in function.parameters.iter().enumerate() {
            arguments.push(match parameter {
                Parameter::Value(ty) if index == 0 && starts_with_count(function) => {
                    text += &format!("rem.u32 %a0, {}, 3; ", self.any(kind_of(ty)));
                    "%a0".to_owned()
                }
                Parameter::Value(ty) => self.any(kind_of(ty)),
                Parameter::Output(_) | Parameter::Array(_) | Parameter::Ignored => {
                    pointers.next().expect("no function takes more than two").to_owned()
                }
            });
        }
        let call = format!("{PREFIX}{}, ({});", function.name, arguments.join(", "));
        let Some(ty) = function.result else { return format!("{text}call {call}") };
        let result = self.any(kind_of(ty));
        let kept = match ty.bits() {
            32 => format!("mov.b32 %a0, {result};"),
            _ => format!("mov.b64 {{%a0, %a1}}, {result}; xor.b32 %a0, %a0, %a1;"),
        };
        format!("{text}call ({result}), {call} {kept} mad.lo.u32 %sum, %sum, 33, %a0;")
    }
}

/// Those of the functions that some code calls.
pub fn declarations(code: &str) -> String {
    let calls = code.split(PREFIX).skip(1);
    let names: Vec<_> = calls.filter_map(|call| call.split(',').next()).collect();
    let called = FUNCTIONS.iter().filter(|function| names.contains(&function.name));
    called.map(|function| function.declaration(64) + "\n").collect()
}

/// That is an array's length or a Bessel function's order, and the function loops so often.
fn starts_with_count(function: &Function) -> bool {
    matches!(function.parameters, [Parameter::Value(Type::I32), second] if *second != Parameter::Value(Type::I32))
}

fn kind_of(ty: Type) -> char {
    if ty.bits() == 32 { 'r' } else { 'd' }
}
