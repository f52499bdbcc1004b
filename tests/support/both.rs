//! Runs a kernel `k(data)` on the interpreter and on the device, and insists that they agree.

use std::sync::{Arc, LazyLock};

use ptxvk_reference::Interpreter;
use ptxvk_runtime::{Device, Shape, Texture};
use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::texture::Descriptor;
use ptxvk_translator::{Module, Options};

pub static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::open().unwrap());

pub const FORMS: [ThreadForm; 3] = [ThreadForm::Direct, ThreadForm::Packed, ThreadForm::Scheduled];

#[derive(Clone)]
pub struct Trial {
    pub module: Arc<Module>,
    pub shape: Shape,
    pub data: Vec<u32>,
    /// Bound to `image`. Its texels are the start of the data.
    pub image: Option<Descriptor>,
    pub options: Options,
}

/// The data afterwards and what was printed, or the message of a fault.
pub type Outcome = Result<(Vec<u32>, String), String>;

impl Trial {
    pub fn new(texts: &[&str], threads: u32, data: Vec<u32>) -> Trial {
        let named: Vec<_> = ["a.ptx", "b.ptx"].into_iter().zip(texts.iter().copied()).collect();
        let module = Arc::new(Module::link(&named).unwrap_or_else(|error| panic!("{error}")));
        Trial { module, shape: Shape::linear(1, threads), data, image: None, options: DEVICE.options() }
    }

    pub fn interpret(&self) -> Outcome {
        self.interpret_on(&mut Interpreter::new(64))
    }

    pub fn interpret_on(&self, machine: &mut Interpreter) -> Outcome {
        machine.warp_size = self.options.warp_size.unwrap_or(32);
        machine.stack_bytes = self.options.stack_bytes;
        let program = machine.load(self.module.typed().clone()).unwrap();
        let bytes: &[u8] = bytemuck::cast_slice(&self.data);
        let data = machine.memory.allocate(bytes.len() as u64, 256).unwrap();
        machine.memory.write(data, bytes).unwrap();
        if let Some(image) = &self.image {
            machine.create_texture(image, data, Some(program.address_of("image").unwrap())).unwrap();
        }
        let Shape { grid, block, shared_bytes, cluster, .. } = self.shape;
        let shape = ptxvk_reference::Shape { grid, block, shared_bytes, cluster };
        machine
            .run(&program, "k", shape, &[data.to_le_bytes().to_vec()])
            .map_err(|error| error.to_string())?;
        let mut words = vec![0; self.data.len()];
        machine.memory.read(data, bytemuck::cast_slice_mut(&mut words)).unwrap();
        Ok((words, String::from_utf8(std::mem::take(&mut machine.printed)).unwrap()))
    }

    pub fn run(&self, form: ThreadForm) -> Outcome {
        let mut options = self.options.clone();
        options.thread_form = Some(form);
        let module = DEVICE.load(self.module.clone(), options).unwrap();
        let kernel = module.kernel("k").unwrap_or_else(|error| panic!("{error}"));
        let data = DEVICE.allocate(4 * self.data.len() as u64).unwrap();
        let mut stream = DEVICE.stream().unwrap();
        if let Some(image) = &self.image {
            module.bind_texture("image", &Texture::new(&DEVICE, &data, image).unwrap()).unwrap();
        }
        stream.write(&data, &self.data).unwrap();
        stream.launch(&kernel, self.shape, &[(&data).into()]).unwrap();
        let words = stream.read(&data).map_err(|error| error.to_string())?;
        Ok((words, String::from_utf8(stream.take_printed().bytes).unwrap()))
    }

    #[track_caller]
    pub fn agreed(&self, forms: &[ThreadForm], name: &str) -> Outcome {
        let expected = self.interpret();
        for &form in forms {
            match (self.run(form), &expected) {
                (Ok(got), Ok(expected)) if got.0 != expected.0 => {
                    let index = got.0.iter().zip(&expected.0).position(|(a, b)| a != b).unwrap();
                    panic!(
                        "{form}: [{index}] is {:#x}, and {:#x} on the interpreter: {name}",
                        got.0[index], expected.0[index]
                    );
                }
                (got, _) => assert_eq!(got, expected, "{form}: {name}"),
            }
        }
        expected
    }
}

/// A module whose kernel has `%t`, `%lane` and `%data`, and ends by storing `%out` in the thread's word.
pub fn kernel(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.3\n.target sm_90\n.address_size 64\n{declarations}
        .visible .entry k(.param .u64 data) {{
            .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %t, %lane, %out, %r<40>; .reg .b64 %data, %own, %d<40>;
            ld.param.u64 %data, [data]; mov.u32 %t, %tid.x; mov.u32 %lane, %laneid; mad.wide.u32 %own, %t, 4, %data;
            {body}
            st.global.u32 [%own], %out;
        }}"
    )
}
