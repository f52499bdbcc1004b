//! The one call that is refused with a reason of its own, since it is the first that many programs make.

use crate::call::EarlyCall;
use crate::prelude::*;

calls!(
    #[call(since = 3000)]
    fn cuGetExportTable(_: EarlyCall) -> Result {
        let why = "this undocumented call is not supported, and only NVIDIA's own libraries need it; if the program \
                   has cudart linked statically, rebuild it with `-cudart shared`";
        Err(Error::new(Status::NOT_SUPPORTED, why))
    }
);
