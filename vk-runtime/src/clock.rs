//! Turns a device's timestamps, which may have as few as 36 bits, into times.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// What a device says of its timestamps.
#[derive(Clone, Copy)]
pub struct Timer {
    pub tick_nanoseconds: f64,
    /// Zero if the queues have no timestamps.
    pub bits: u32,
    /// Only with `VK_EXT_calibrated_timestamps` can those of different submissions be compared.
    pub is_calibrated: bool,
    /// lavapipe's `vkGetQueryPoolResults` waits for the whole device, so a command must copy its timestamps out.
    pub asking_waits: bool,
}

pub struct Clock {
    pub timer: Timer,
    opened_at: Instant,
    first: OnceLock<Reading>,
}

/// A timestamp, and about when it was taken.
#[derive(Clone, Copy)]
struct Reading {
    ticks: u64,
    host_time: Duration,
}

impl Clock {
    pub fn new(timer: Timer) -> Clock {
        Clock { timer, opened_at: Instant::now(), first: OnceLock::new() }
    }

    pub fn has_timestamps(&self) -> bool {
        self.timer.bits > 0
    }

    /// What stands in for the device's time where it has none.
    pub fn host_time(&self) -> Duration {
        self.opened_at.elapsed()
    }

    /// From one timestamp to a later one, less than a turn of the counter apart.
    pub fn between(&self, start: u64, end: u64) -> Duration {
        let ticks = end.wrapping_sub(start) & (u64::MAX >> (u64::BITS - self.timer.bits));
        Duration::from_nanos((ticks as f64 * self.timer.tick_nanoseconds) as u64)
    }

    /// The time of a timestamp that has just been taken, from an arbitrary start.
    pub fn time_of(&self, ticks: u64) -> Duration {
        let host_time = self.host_time();
        if self.timer.is_calibrated { self.time_of_reading(Reading { ticks, host_time }) } else { host_time }
    }

    fn time_of_reading(&self, reading: Reading) -> Duration {
        /// The time of the first reading. Another stream may yet bring an earlier one.
        const START_NANOSECONDS: f64 = 3600e9;
        let first = *self.first.get_or_init(|| reading);
        let counted = i128::from(reading.ticks) - i128::from(first.ticks);
        // The host's clock tells how often the counter has wrapped.
        let host_nanoseconds = 1e9 * (reading.host_time.as_secs_f64() - first.host_time.as_secs_f64());
        let turn = 1_i128 << self.timer.bits;
        let turns = ((host_nanoseconds / self.timer.tick_nanoseconds - counted as f64) / turn as f64).round();
        let ticks = counted + turns as i128 * turn;
        Duration::from_nanos((START_NANOSECONDS + ticks as f64 * self.timer.tick_nanoseconds) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_goes_on_when_the_counter_wraps() {
        const TURN: u64 = 1 << 36;
        let clock =
            Clock::new(Timer { tick_nanoseconds: 1.0, bits: 36, is_calibrated: true, asking_waits: false });
        let start = TURN - 5;
        let time = |nanoseconds: u64| {
            let delay = Duration::from_millis(nanoseconds % 7);
            let host_time = Duration::from_nanos(nanoseconds) + delay;
            clock.time_of_reading(Reading { ticks: nanoseconds % TURN, host_time })
        };
        let first = time(start);
        for later in [10, TURN / 2 + 1, 3 * TURN + 17] {
            assert_eq!(time(start + later) - first, Duration::from_nanos(later));
        }
        assert_eq!(first - time(start - 1000), Duration::from_nanos(1000));
        assert_eq!(clock.between(start, 5), Duration::from_nanos(10));
    }
}
