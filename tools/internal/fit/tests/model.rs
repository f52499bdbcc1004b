//! The model of the `.approx` instructions, against known results.

use ptxvk_fit::recorded;

#[test]
fn the_model_gives_the_known_samples() {
    for (opcode, model) in recorded::FUNCTIONS {
        let (operands, results) = recorded::samples(opcode).unwrap();
        assert!(operands.into_iter().map(|x| model(x, false)).eq(results), "{opcode}");
    }
}
