//! What the model writes is read back, and runs, whatever its names and numbers hold.

use std::fs;

use ptxvk_device::{KernelOptions, Reference, Settings, Shape};
use ptxvk_launch_file::file::{Field, LaunchFile, LaunchSpec, MemorySpec, Struct, Value};
use ptxvk_launch_file::{Class, Element, Job, Number, Session};

/// Stores the struct's second word where its first points, and the float after that.
const MODULE: &str = ".version 7.0 .target sm_70 .address_size 64
    .visible .entry store(.param .align 8 .b8 pair[16], .param .f64 number) {
        .reg .b64 %address, %word;
        ld.param.b64 %address, [pair];
        ld.param.b64 %word, [pair+8];
        st.global.b64 [%address], %word;
        ld.param.b64 %word, [number];
        st.global.b64 [%address+8], %word;
    }";

#[test]
fn a_written_file_runs_as_its_model_says() {
    let awkward = "a \"b\"\\\n\u{7f}é.c]";
    let long = Element::new(Class::Unsigned, 8).unwrap();
    let largest = Number::Integer(u64::MAX.into());

    let mut file = LaunchFile::new("my \"module\".ptx");
    let fields = Some(vec![Field::number(0, Element::WORD, Number::Integer(7))]);
    let buffer = MemorySpec { element: Some(long), count: Some(3), fields, ..MemorySpec::default() };
    file.buffers.insert(awkward.into(), buffer);
    let fields = vec![Field::pointer(0, format!("{awkward}+8")), Field::number(8, long, largest)];
    let arguments = vec![Value::Struct(Struct { fields }), Value::Number(Number::Float(f64::NEG_INFINITY))];
    file.launch.push(LaunchSpec::new("store", Shape::linear(1, 1), arguments));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("launch.toml");
    fs::write(folder.path().join(&file.module), MODULE).unwrap();
    fs::write(&path, file.to_toml().unwrap()).unwrap();

    let job = Job::from_file(&path, &[], |_| {}).unwrap();
    let device = Reference::open(&Settings::default());
    let results =
        Session::start(&job, &job.launches, &device, &KernelOptions::default()).unwrap().run().unwrap();
    assert_eq!(job.memories().next().unwrap().name, awkward);
    assert_eq!(results[0].bits().collect::<Vec<_>>(), [7, u64::MAX, f64::NEG_INFINITY.to_bits()]);
}
