//! Handles and their settings.

use super::prelude::*;
use crate::session::Workspace;
use crate::status::Status;

const WORKSPACE_ALIGNMENT: u64 = 256;

calls! {
    #[export(cublasCreate_v2)]
    fn create(handle: Out<Handle>) -> Result {
        handle.fill(|| Session::create().map_err(|error| error.into_status(Status::NotInitialized)))
    }

    #[export(cublasDestroy_v2)]
    fn destroy(handle: Handle) -> Result {
        Session::destroy(handle)
    }

    #[export(cublasSetStream_v2)]
    fn set_stream(handle: Handle, stream: Handle) -> Result {
        Session::with(handle, |session| {
            session.stream = stream;
            session.workspace = Workspace::default();
            Ok(())
        })
    }

    #[export(cublasGetStream_v2)]
    fn get_stream(handle: Handle, stream: Out<Handle>) -> Result {
        Session::with(handle, |session| Ok(stream.set(session.stream)?))
    }

    #[export(cublasSetWorkspace_v2)]
    fn set_workspace(handle: Handle, address: u64, bytes: u64) -> Result {
        Session::with(handle, |session| {
            if !address.is_multiple_of(WORKSPACE_ALIGNMENT) {
                return Err(invalid(format_args!("a workspace must be aligned to {WORKSPACE_ALIGNMENT} bytes")));
            }
            session.workspace = Workspace { address, bytes: if address == 0 { 0 } else { bytes } };
            Ok(())
        })
    }

    #[export(cublasSetPointerMode_v2)]
    fn set_pointer_mode(handle: Handle, mode: Raw<PointerMode>) -> Result {
        Session::with(handle, |session| {
            session.pointer_mode = mode.known()?;
            Ok(())
        })
    }

    #[export(cublasGetPointerMode_v2)]
    fn get_pointer_mode(handle: Handle, mode: Out<PointerMode>) -> Result {
        Session::with(handle, |session| Ok(mode.set(session.pointer_mode)?))
    }

    #[export(cublasSetMathMode)]
    fn set_math_mode(handle: Handle, mode: i32) -> Result {
        Session::with(handle, |session| {
            Raw::<MathMode>::new(mode & !MATH_FLAGS).known()?;
            session.math_mode = mode;
            Ok(())
        })
    }

    #[export(cublasGetMathMode)]
    fn get_math_mode(handle: Handle, mode: Out<i32>) -> Result {
        Session::with(handle, |session| Ok(mode.set(session.math_mode)?))
    }

    #[export(cublasSetAtomicsMode)]
    fn set_atomics_mode(handle: Handle, mode: Raw<AtomicsMode>) -> Result {
        Session::with(handle, |session| {
            session.atomics_mode = mode.known()?;
            Ok(())
        })
    }

    #[export(cublasGetAtomicsMode)]
    fn get_atomics_mode(handle: Handle, mode: Out<AtomicsMode>) -> Result {
        Session::with(handle, |session| Ok(mode.set(session.atomics_mode)?))
    }

    #[export(cublasSetEmulationStrategy)]
    fn set_emulation_strategy(handle: Handle, strategy: Raw<EmulationStrategy>) -> Result {
        Session::with(handle, |session| {
            session.emulation = strategy.known()?;
            Ok(())
        })
    }

    #[export(cublasGetEmulationStrategy)]
    fn get_emulation_strategy(handle: Handle, strategy: Out<EmulationStrategy>) -> Result {
        Session::with(handle, |session| Ok(strategy.set(session.emulation)?))
    }

    #[export(cublasSetSmCountTarget)]
    fn set_multiprocessors(handle: Handle, count: i32) -> Result {
        Session::with(handle, |session| {
            size("smCountTarget", count.into())?;
            session.multiprocessors = count;
            Ok(())
        })
    }

    #[export(cublasGetSmCountTarget)]
    fn get_multiprocessors(handle: Handle, count: Out<i32>) -> Result {
        Session::with(handle, |session| Ok(count.set(session.multiprocessors)?))
    }
}
