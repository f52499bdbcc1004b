//! Instantiating, launching and updating.

use std::sync::Arc;

use abi::graphs::executable::{
    InstantiateFlags, InstantiateParameters, InstantiateResult, UpdateReport, UpdateResult,
};
use cuda::graphs::executable::{Executable, Rejection};
use cuda::graphs::graph::Graph;
use cuda::graphs::update::Mismatch;

use crate::prelude::*;

calls!(
    #[call(since = 10000)]
    fn cuGraphInstantiate(
        call: Call,
        executable: Out<Handle>,
        graph: Handle,
        culprit: Out<Handle>,
        log: Out<u8>,
        log_bytes: usize,
    ) -> Result {
        cuGraphInstantiate_v2(call, executable, graph, culprit, log, log_bytes)
    }

    #[call(since = 11000)]
    fn cuGraphInstantiate_v2(
        _: Call,
        executable: Out<Handle>,
        graph: Handle,
        culprit: Out<Handle>,
        log: Out<u8>,
        log_bytes: usize,
    ) -> Result {
        instantiate(executable, graph, InstantiateFlags::empty()).map(drop).map_err(|rejection| {
            culprit.offer(rejection.node);
            let _ = log.set_text(log_bytes, &rejection.error.message);
            rejection.error
        })
    }

    #[call(since = 11040)]
    fn cuGraphInstantiateWithFlags(
        _: Call,
        executable: Out<Handle>,
        graph: Handle,
        flags: InstantiateFlags,
    ) -> Result {
        require(!flags.contains(InstantiateFlags::UPLOAD), "an upload needs a stream")?;
        instantiate(executable, graph, flags).map(drop).map_err(|rejection| rejection.error)
    }

    #[call(since = 12000, twin = "_ptsz")]
    fn cuGraphInstantiateWithParams(
        call: Call,
        executable: Out<Handle>,
        graph: Handle,
        parameters: Out<InstantiateParameters>,
    ) -> Result {
        let given = parameters.as_in().get()?;
        let outcome = instantiate_and_upload(call, executable, graph, given);
        let (result, error_node) = match &outcome {
            Ok(()) => (InstantiateResult::Success, Handle::NULL),
            Err(rejection) => (rejection.result, rejection.node),
        };
        parameters.set(InstantiateParameters { result: result.into(), error_node, ..given })?;
        outcome.map_err(|rejection| rejection.error)
    }

    #[call(since = 12000)]
    fn cuGraphExecGetFlags(_: Call, executable: Handle, flags: Out<InstantiateFlags>) -> Result {
        Ok(flags.set(Executable::find(executable)?.flags())?)
    }

    #[call(since = 11010, twin = "_ptsz")]
    fn cuGraphUpload(call: Call, executable: Handle, stream: Handle) -> Result {
        Executable::find(executable)?.upload(&call.stream(stream)?)
    }

    #[call(since = 10000, twin = "_ptsz")]
    fn cuGraphLaunch(call: Call, executable: Handle, stream: Handle) -> Result {
        Executable::find(executable)?.launch(&call.stream(stream)?)
    }

    #[call(since = 10020)]
    fn cuGraphExecUpdate(
        _: Call,
        executable: Handle,
        graph: Handle,
        culprit: Out<Handle>,
        result: Out<Raw<UpdateResult>>,
    ) -> Result {
        let result = result.required()?;
        update(executable, graph, |report| {
            culprit.offer(report.error_node);
            result.offer(report.result);
        })
    }

    #[call(since = 12000)]
    fn cuGraphExecUpdate_v2(_: Call, executable: Handle, graph: Handle, out: Out<UpdateReport>) -> Result {
        let out = out.required()?;
        update(executable, graph, |report| out.offer(report))
    }

    #[call(since = 10000)]
    fn cuGraphExecDestroy(_: Call, executable: Handle) -> Result {
        Executable::find(executable)?.destroy()
    }
);

fn instantiate(
    out: Out<Handle>,
    graph: Handle,
    flags: InstantiateFlags,
) -> Result<Arc<Executable>, Rejection> {
    let out = out.required().map_err(Error::from)?;
    let executable = Executable::instantiate(&*Graph::find(graph)?, flags)?;
    out.offer(executable.handle());
    Ok(executable)
}

fn instantiate_and_upload(
    call: Call,
    out: Out<Handle>,
    graph: Handle,
    parameters: InstantiateParameters,
) -> Result<(), Rejection> {
    let executable = instantiate(out, graph, parameters.flags)?;
    if parameters.flags.contains(InstantiateFlags::UPLOAD)
        && let Err(error) =
            call.stream(parameters.upload_stream).and_then(|stream| executable.upload(&stream))
    {
        executable.destroy()?;
        return Err(error.into());
    }
    Ok(())
}

fn update(executable: Handle, graph: Handle, report: impl FnOnce(UpdateReport)) -> Result {
    let attempt = || -> Result<(), Mismatch> { Executable::find(executable)?.update(&*Graph::find(graph)?) };
    match attempt() {
        Ok(()) => {
            let result = UpdateResult::Success.into();
            report(UpdateReport { result, error_node: Handle::NULL, error_from_node: Handle::NULL });
            Ok(())
        }
        Err(Mismatch { result, node, dependency, error }) => {
            report(UpdateReport { result: result.into(), error_node: node, error_from_node: dependency });
            Err(error)
        }
    }
}
