//! Runs a program on both sides, and makes a failure small.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use ptxvk_launch_file::file::{LaunchFile, LaunchSpec, MemorySpec, Value};
use ptxvk_launch_file::{Class, Element, Number};
use ptxvk_reference::Interpreter;
use ptxvk_reference::check::Kind;
use ptxvk_reference::forms::Random;
use ptxvk_runtime::translator::description::ThreadForm;
use ptxvk_runtime::translator::{Capability, Feature, Module, Target};
use ptxvk_runtime::{Device, DeviceOptions, Shape};

use crate::generator::generate;
use crate::program::{BLOCKS, Program};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A program, and how it is translated.
#[derive(Clone)]
pub struct Trial {
    seed: u64,
    program: Program,
    form: Option<ThreadForm>,
    target: Target,
    /// Whether it is translated for any launch, as a stored module is.
    is_stored: bool,
}

/// A trial may leave out any of these, so that their fallbacks meet the other features.
const OPTIONAL: &[Capability] = {
    use Capability::*;
    &[
        Storage8,
        Storage16,
        SharedLayout,
        SharedLayout8,
        SharedLayout16,
        DotProduct,
        GlobalFloatAdd32,
        GlobalFloatAdd64,
        SharedFloatAdd32,
        SharedFloatAdd64,
        Float16,
        PreserveSubnormals32,
        PreserveSubnormals64,
        FlushSubnormals32,
        FloatControls2,
        FmaInstruction32,
        ExactDivision32,
        ExactDivision64,
        SubgroupArithmetic,
    ]
};

impl Trial {
    /// The same on every device, except that it has 64-bit atomics only where they can run.
    pub fn new(seed: u64, device: &Device) -> Trial {
        let mut random = Random(seed);
        let forms = [ThreadForm::Direct, ThreadForm::Packed, ThreadForm::Scheduled];
        let form = forms.get(random.below(5) as usize).copied();
        let profile = Target::PROFILES.get(random.below(2 * Target::PROFILES.len() as u64) as usize).copied();
        let atomics64 = [Capability::GlobalAtomics64, Capability::SharedAtomics64].into();
        let has_atomics64 =
            profile.is_none() && random.below(2) == 0 && device.target().capabilities.is_superset(&atomics64);
        let mut target = device.target().clone();
        if let Some(profile) = profile.and_then(Target::profile) {
            target = target.restricted_to(&profile);
            // The other features are settled when a device is opened.
            target
                .lacks
                .retain(|feature| *feature == Feature::Int64 || device.target().lacks.contains(feature));
        }
        for capability in OPTIONAL {
            if random.below(8) == 0 {
                target.capabilities.remove(capability);
            }
        }
        if random.below(8) == 0 {
            target.invocations = Target::minimal().invocations;
        }
        let is_stored = random.below(4) == 0;
        Trial { seed, program: generate(random, has_atomics64), form, target, is_stored }
    }

    /// How the device differs from the interpreter, if it does. An error means that the program is not valid.
    pub fn difference(&self, device: &Device) -> Result<Option<String>> {
        let module = self.module()?;
        let expected = self.interpret(&mut Interpreter::new(64), module.clone())?;
        Ok(match self.run(device, module) {
            Err(error) => Some(error.to_string()),
            Ok(got) => (0..got.len())
                .find(|&index| got[index] != expected[index])
                .map(|index| format!("[{index}] is {:#x}, not {:#x}", got[index], expected[index])),
        })
    }

    fn module(&self) -> Result<Arc<Module>> {
        Ok(Arc::new(Module::parse("kernel.ptx", &self.program.ptx())?))
    }

    /// Taking a statement out may leave a mask unset, or make a race. Then any result is right.
    fn is_well_defined(&self) -> bool {
        let mut machine = Interpreter::new(64);
        machine.checker = Some(Box::default());
        let has_run = self.module().and_then(|module| self.interpret(&mut machine, module)).is_ok();
        let mut findings = machine.checker.into_iter().flat_map(|checker| checker.into_findings());
        has_run && !findings.any(|finding| matches!(finding.kind, Kind::MaskMismatch | Kind::Race))
    }

    fn interpret(&self, machine: &mut Interpreter, module: Arc<Module>) -> Result<Vec<u32>> {
        let bytes = 4 * self.program.words();
        let (program, data) =
            (machine.load(module.typed().clone())?, machine.memory.allocate(bytes as u64, 256)?);
        let shape = ptxvk_reference::Shape::new([BLOCKS, 1, 1], [self.program.threads, 1, 1]);
        machine.run(
            &program,
            "k",
            shape,
            &[data.to_le_bytes().into(), (self.seed as u32).to_le_bytes().into()],
        )?;
        let mut words = vec![0; self.program.words()];
        machine.memory.read(data, bytemuck::cast_slice_mut(&mut words))?;
        Ok(words)
    }

    fn run(&self, device: &Device, module: Arc<Module>) -> Result<Vec<u32>> {
        let mut options = device.options();
        options.thread_form = self.form;
        options.target = self.target.clone();
        let loaded = match self.is_stored {
            true => device.load_translated(vec![module.translate("k", &options)?])?,
            false => device.load(module, options)?,
        };
        let kernel = loaded.kernel("k")?;
        let (data, mut stream) = (device.allocate(4 * self.program.words() as u64)?, device.stream()?);
        stream.launch(
            &kernel,
            Shape::linear(BLOCKS, self.program.threads),
            &[(&data).into(), (self.seed as u32).into()],
        )?;
        Ok(stream.read(&data)?)
    }

    /// Takes out statements for as long as the device still differs. A failure may lose it, so it is opened anew for each try.
    pub fn shrink(&mut self, options: &DeviceOptions) -> Result<()> {
        for keeps_bodies in [false, true, false] {
            let mut index = 0;
            loop {
                let mut smaller = self.clone();
                if !smaller.program.root.take_out(&mut { index }, keeps_bodies) {
                    break;
                }
                match smaller.difference(&Device::open_with(options)?) {
                    Ok(Some(_)) if smaller.is_well_defined() => *self = smaller,
                    _ => index += 1,
                }
            }
        }
        Ok(())
    }

    /// Writes a launch file that expects the interpreter's result.
    pub fn write(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder)?;
        std::fs::write(folder.join("kernel.ptx"), self.program.ptx())?;
        let form = self.form.map(|form| format!(" --threads {form}")).unwrap_or_default();
        let listing = serde_json::json!({"devices": [{"index": 0, "name": "fuzzed", "target": self.target}]});
        std::fs::write(folder.join("target.json"), listing.to_string())?;
        let note = match self.is_stored {
            true => {
                "# The fuzzer translated it for any launch, as `ptxvk translate` does and `run` does not.\n"
            }
            false => "",
        };
        let launch = self.launch_file()?.to_toml()?;
        let text = format!("# ptxvk run launch.toml{form} --target target.json\n{note}{launch}");
        Ok(std::fs::write(folder.join("launch.toml"), text)?)
    }

    fn launch_file(&self) -> Result<LaunchFile> {
        let number = |word: u32| Number::Integer(word.into());
        let expected = self.interpret(&mut Interpreter::new(64), self.module()?)?;
        let data = MemorySpec {
            element: Some(Element { class: Class::Unsigned, bytes: 4 }),
            expect: Some(Value::List(expected.into_iter().map(number).collect())),
            ..MemorySpec::default()
        };
        let arguments = vec![Value::Text("data".to_owned()), Value::Number(number(self.seed as u32))];

        let mut file = LaunchFile::new("kernel.ptx");
        file.buffers.insert("data".into(), data);
        file.launch.push(LaunchSpec::new("k", Shape::linear(BLOCKS, self.program.threads), arguments));
        Ok(file)
    }
}
