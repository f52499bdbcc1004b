//! Answers `accuracy.py`, a line for a line. Bits are in hexadecimal.
//!
//! | request | answer |
//! | --- | --- |
//! | `names` | all functions |
//! | `call NAME BITS,BITS… …` | for each call, the bits of the result and of the outputs, from the interpreter |
//! | `sweep NAME STRIDE ulps\|absolute SLOPE inside\|outside LOW HIGH` | the f32 operand that has the greatest error |

mod sweep;

use std::error::Error;
use std::io;

use ptxvk_math::{FUNCTIONS, Function};
use ptxvk_math_runner::{Arguments, Interpreted};
use sweep::{Subject, Sweep};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    for line in io::stdin().lines() {
        println!("{}", answer(&line?)?.join(" "));
    }
    Ok(())
}

fn answer(request: &str) -> Result<Vec<String>> {
    match Vec::from_iter(request.split_whitespace())[..] {
        ["names"] => Ok(FUNCTIONS.iter().map(|function| function.name.to_owned()).collect()),
        ["call", name, ref calls @ ..] => {
            let calls: Vec<_> = calls.iter().copied().map(arguments).collect::<Result<_>>()?;
            let results = Interpreted::new(function(name)?).call(&calls)?;
            Ok(results.iter().map(|[first, second]| format!("{first:x},{second:x}")).collect())
        }
        ["sweep", name, stride, measure, slope, side, low, high] => {
            let sweep = Sweep {
                subject: Subject::new(function(name)?),
                reference: sweep::reference(name).ok_or_else(|| format!("`{name}` has no reference"))?,
                stride: stride.parse()?,
                is_absolute: measure == "absolute",
                slope: slope.parse()?,
                interval: low.parse()?..high.parse()?,
                is_inside: side == "inside",
            };
            Ok(vec![format!("{:x}", sweep.worst_operand())])
        }
        _ => Err(format!("cannot read `{request}`").into()),
    }
}

fn function(name: &str) -> Result<&'static Function> {
    FUNCTIONS
        .iter()
        .find(|function| function.name == name)
        .ok_or_else(|| format!("there is no `{name}`").into())
}

fn arguments(text: &str) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    for (argument, digits) in arguments.iter_mut().zip(text.split(',')) {
        *argument = u64::from_str_radix(digits, 16)?;
    }
    Ok(arguments)
}
