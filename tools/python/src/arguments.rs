//! Fits Python's values to a kernel's parameters.

use std::sync::Arc;

use ptxvk_launch_file::{Number, encode_number, names, type_of};
use ptxvk_translator::description::Parameter;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyTuple};

use crate::array::{Array, Texture, helpers};
use crate::backend::Backend;
use crate::errors::ArgumentError;

/// An argument, or a field of one.
pub struct Piece<'py> {
    /// Its parameter's index.
    pub parameter: usize,
    /// Where it starts in that.
    pub at: usize,
    /// Its size.
    pub bytes: usize,
    pub value: Value<'py>,
}

pub enum Value<'py> {
    /// With its bytes in the parameter's type.
    Number(Number, Vec<u8>),
    Bytes(Vec<u8>),
    /// By its place among [`Arguments::host_arrays`].
    HostArray(usize),
    Array(Bound<'py, Array>),
    Texture(Bound<'py, Texture>),
}

pub struct Arguments<'a, 'py> {
    parameters: &'a [Parameter],
    backend: &'a Arc<Backend>,
    pub pieces: Vec<Piece<'py>>,
    /// The NumPy arrays, each once however often it is passed.
    pub host_arrays: Vec<Bound<'py, PyAny>>,
}

/// Where the pointer to one of the host's arrays goes, once that has been copied.
pub struct PointerFixup {
    pub range: std::ops::Range<usize>,
    pub array: usize,
}

impl<'a, 'py> Arguments<'a, 'py> {
    pub fn new(
        kernel: &str,
        parameters: &'a [Parameter],
        backend: &'a Arc<Backend>,
        given: &Bound<'py, PyTuple>,
    ) -> PyResult<Self> {
        let refuse = |why: String| ArgumentError::new_err(format!("`{}`{why}", names::demangle(kernel)));
        if given.len() != parameters.len() {
            let types = Vec::from_iter(parameters.iter().map(type_of)).join(", ");
            return Err(refuse(format!(
                " takes {} arguments ({types}), not {}",
                parameters.len(),
                given.len()
            )));
        }
        let pieces = Vec::with_capacity(parameters.len());
        let mut arguments = Arguments { parameters, backend, pieces, host_arrays: Vec::new() };
        for (index, (parameter, value)) in parameters.iter().zip(given).enumerate() {
            arguments.add(index, &value).map_err(|why| {
                refuse(format!(
                    ", argument {} (`{}`, {}): {why}",
                    index + 1,
                    parameter.name,
                    type_of(parameter)
                ))
            })?;
        }
        Ok(arguments)
    }

    fn add(&mut self, index: usize, given: &Bound<'py, PyAny>) -> Result<(), String> {
        let parameter = &self.parameters[index];
        let size = parameter.size as usize;
        if let Ok(fields) = given.cast::<PyDict>() {
            return fields.iter().try_for_each(|(at, field)| self.add_field(index, &at, &field));
        }
        // An untyped parameter does not say which format a float is to have, and one of NumPy's has its own.
        let is_untyped = parameter.is_array || parameter.ty.starts_with('b');
        let value = match number(given)? {
            Some(Number::Float(_)) if is_untyped && !given.is_exact_instance_of::<PyFloat>() => {
                self.value(given)?
            }
            Some(number) => Value::Number(number, encode_number(parameter, number)?),
            None => self.value(given)?,
        };
        let own_size = self.size_of(&value);
        let is_pointer = !matches!(value, Value::Number(..) | Value::Bytes(_));
        // A texture's handle has 64 bits in any module.
        if is_pointer && (parameter.ty.starts_with('f') || (size != own_size && size != 8)) {
            return Err(format!("an array is passed as an address, which has {} bits", 8 * own_size));
        } else if !is_pointer && own_size != size {
            return Err(format!("{own_size} bytes do not fill it"));
        }
        self.pieces.push(Piece { parameter: index, at: 0, bytes: size, value });
        Ok(())
    }

    fn add_field(
        &mut self,
        index: usize,
        at: &Bound<'py, PyAny>,
        given: &Bound<'py, PyAny>,
    ) -> Result<(), String> {
        let at: usize =
            at.extract().map_err(|_| format!("a struct's keys are offsets in bytes, and not {at:?}"))?;
        let value = self.value(given).map_err(|why| format!("at {at}, {why}"))?;
        let bytes = self.size_of(&value);
        if at.saturating_add(bytes) > self.parameters[index].size as usize {
            return Err(format!("the {bytes} bytes at {at} do not fit"));
        }
        self.pieces.push(Piece { parameter: index, at, bytes, value });
        Ok(())
    }

    /// Anything that has a size of its own.
    fn value(&mut self, given: &Bound<'py, PyAny>) -> Result<Value<'py>, String> {
        let check_device = |array: &Array| {
            Arc::ptr_eq(&array.backend, self.backend)
                .then_some(())
                .ok_or_else(|| "it belongs to another device than `module.device`".to_owned())
        };
        if let Ok(array) = given.cast::<Array>() {
            return check_device(array.get()).map(|()| Value::Array(array.clone()));
        }
        if let Ok(texture) = given.cast::<Texture>() {
            return check_device(texture.get().texels.get()).map(|()| Value::Texture(texture.clone()));
        }
        let py = given.py();
        let found =
            helpers(py).and_then(|helpers| helpers.call_method1("classified", (given, &self.host_arrays)));
        let found = found.map_err(|error| error.value(py).to_string())?;
        if let Ok(bytes) = found.cast::<PyBytes>() {
            return Ok(Value::Bytes(bytes.as_bytes().to_vec()));
        }
        let index = found.extract().map_err(|error: PyErr| error.to_string())?;
        if index == self.host_arrays.len() {
            self.host_arrays.push(given.clone());
        }
        Ok(Value::HostArray(index))
    }

    fn size_of(&self, value: &Value) -> usize {
        match value {
            Value::Number(_, bytes) | Value::Bytes(bytes) => bytes.len(),
            Value::HostArray(_) | Value::Array(_) | Value::Texture(_) => {
                self.backend.address_bits as usize / 8
            }
        }
    }

    /// The parameters as one block, and what is still to be put in it.
    pub fn block(&self) -> (Vec<u8>, Vec<PointerFixup>) {
        let mut block = vec![0; ptxvk_device::parameter_bytes(self.parameters)];
        let mut fixups = Vec::new();
        for piece in &self.pieces {
            let start = self.parameters[piece.parameter].offset as usize + piece.at;
            let range = start..start + piece.bytes;
            match &piece.value {
                Value::Number(_, bytes) | Value::Bytes(bytes) => block[range].copy_from_slice(bytes),
                Value::Array(array) => put_pointer(&mut block[range], array.get().memory.pointer()),
                Value::Texture(texture) => put_pointer(&mut block[range], texture.get().object.handle()),
                &Value::HostArray(array) => fixups.push(PointerFixup { range, array }),
            }
        }
        (block, fixups)
    }
}

pub fn put_pointer(place: &mut [u8], pointer: u64) {
    place.copy_from_slice(&pointer.to_le_bytes()[..place.len()]);
}

/// One of Python's numbers or of NumPy's.
fn number(given: &Bound<PyAny>) -> Result<Option<Number>, String> {
    if given.is_instance_of::<PyInt>() {
        let value =
            given.extract::<i64>().map(i128::from).or_else(|_| given.extract::<u64>().map(i128::from));
        return value
            .map(|value| Some(Number::Integer(value)))
            .map_err(|_| "it has more than 64 bits".to_owned());
    }
    if let Ok(float) = given.cast::<PyFloat>() {
        return Ok(Some(Number::Float(float.value())));
    }
    if given.is_instance_of::<Array>() || given.is_instance_of::<Texture>() {
        return Ok(None);
    }
    let plain = helpers(given.py()).and_then(|helpers| helpers.call_method1("plain_number", (given,)));
    match plain.map_err(|error| error.to_string())? {
        plain if plain.is_none() => Ok(None),
        plain => number(&plain),
    }
}
