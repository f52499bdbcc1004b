//! Times work by the device's own clock.

use std::time::{Duration, Instant};

use ash::vk;

use crate::Stream;
use crate::error::{During, Result};

impl Stream {
    /// Waits for the stream, lets `work` queue something, and gives the time that the device takes for that. A
    /// device without a clock is timed by the host's.
    pub fn time(&mut self, work: impl FnOnce(&mut Stream) -> Result<()>) -> Result<Duration> {
        self.wait()?;
        let (gpu, start) = (self.context.gpu.clone(), Instant::now());
        let Some((tick_nanoseconds, bits)) = gpu.clock else {
            return work(self).and_then(|()| self.wait()).map(|()| start.elapsed());
        };
        let description =
            vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        let mut ticks = [0_u64; 2];
        // SAFETY: each query is reset before it is written, and the pool lives until the stream has been waited for.
        unsafe {
            let pool = gpu.device.create_query_pool(&description, None).during("vkCreateQueryPool")?;
            let stamp = |stream: &mut Stream, query| {
                stream.record(|device, commands| {
                    device.cmd_reset_query_pool(commands, pool, query, 1);
                    device.cmd_write_timestamp(commands, vk::PipelineStageFlags::ALL_COMMANDS, pool, query);
                })
            };
            let queued = stamp(self, 0).and_then(|()| work(self)).and_then(|()| stamp(self, 1));
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
            let read = self.wait().and(queued).and_then(|()| {
                let read = gpu.device.get_query_pool_results(pool, 0, &mut ticks, flags);
                read.during("vkGetQueryPoolResults").map_err(|error| gpu.lose(error))
            });
            gpu.device.destroy_query_pool(pool, None);
            read?;
        }
        let elapsed = ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - bits);
        Ok(Duration::from_nanos((elapsed as f64 * f64::from(tick_nanoseconds)) as u64))
    }
}
