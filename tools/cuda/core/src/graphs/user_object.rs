//! User objects: resources of the program's that graphs, executables and their launches keep alive.

use std::sync::{Arc, mpsc};

use abi::graphs::graph::UserObjectFlags;
use abi::{Handle, Status};
use parking_lot::Mutex;

use crate::driver::Driver;
use crate::error::{Error, Result, require};
use crate::handles::{self, Object};
use crate::work::HostCall;

/// `CUuserObject`
pub struct UserObject {
    handle: Handle,
    counts: Mutex<Counts>,
    destructor: HostCall,
    thread: mpsc::Sender<HostCall>,
}

struct Counts {
    of_program: u64,
    of_graphs: u64,
}

impl Object for UserObject {
    const NAME: &str = "user object";
    const INVALID: Status = Status::INVALID_VALUE;
}

/// The thread that runs all destructors. One that ran within a call could wait for a lock that its caller holds.
#[derive(Default)]
struct DestructorThread(Mutex<Option<mpsc::Sender<HostCall>>>);

impl DestructorThread {
    fn sender(&self) -> Result<mpsc::Sender<HostCall>> {
        let mut started = self.0.lock();
        if let Some(sender) = &*started {
            return Ok(sender.clone());
        }
        let (sender, destructors) = mpsc::channel::<HostCall>();
        let run = move || destructors.iter().for_each(|destructor| destructor.call());
        let thread = std::thread::Builder::new().name("ptxvk-destructors".to_owned());
        thread.spawn(run).map_err(|error| Error::new(Status::OPERATING_SYSTEM, error))?;
        Ok(started.insert(sender).clone())
    }
}

fn check_count(count: u32) -> Result<u64> {
    require(count > 0 && i32::try_from(count).is_ok(), "a count of references must be from 1 to 2^31 - 1")?;
    Ok(count.into())
}

impl UserObject {
    /// `cuUserObjectCreate`
    pub fn create(
        driver: &Driver,
        destructor: HostCall,
        count: u32,
        flags: UserObjectFlags,
    ) -> Result<Arc<Self>> {
        require(flags == UserObjectFlags::NO_DESTRUCTOR_SYNC, "the flags must be `NO_DESTRUCTOR_SYNC`")?;
        let object = Arc::new(UserObject {
            handle: handles::fresh(),
            counts: Mutex::new(Counts { of_program: check_count(count)?, of_graphs: 0 }),
            destructor,
            thread: driver.attached::<DestructorThread>().sender()?,
        });
        handles::insert(object.handle, Handle::NULL, object.clone());
        Ok(object)
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// `cuUserObjectRetain`
    pub fn retain(&self, count: u32) -> Result {
        self.counts.lock().of_program += check_count(count)?;
        Ok(())
    }

    /// `cuUserObjectRelease`
    pub fn release(&self, count: u32) -> Result {
        let count = check_count(count)?;
        let mut counts = self.counts.lock();
        require(count <= counts.of_program, "the program does not have that many references")?;
        counts.of_program -= count;
        self.end_if_unused(&counts);
        Ok(())
    }

    fn end_if_unused(&self, counts: &Counts) {
        if counts.of_program == 0 && counts.of_graphs == 0 && UserObject::remove(self.handle).is_ok() {
            // The thread ends only with the last sender.
            let _ = self.thread.send(self.destructor.clone());
        }
    }
}

/// The references that one graph has. A clone has as many of its own.
#[derive(Clone, Default)]
pub(super) struct References(Vec<Held>);

struct Held {
    object: Arc<UserObject>,
    count: u64,
}

impl References {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn retain(&mut self, object: &Arc<UserObject>, count: u32, takes_from_program: bool) -> Result {
        let held = Held::new(object, check_count(count)?);
        if takes_from_program {
            object.release(count)?;
        }
        self.0.push(held);
        Ok(())
    }

    pub fn release(&mut self, object: &Arc<UserObject>, count: u32) -> Result {
        let count = check_count(count)?;
        let is_of_object = |held: &Held| Arc::ptr_eq(&held.object, object);
        let total: u64 = self.0.iter().filter(|held| is_of_object(held)).map(|held| held.count).sum();
        require(count <= total, "the graph does not have that many references")?;
        // The rest is taken first, so that the object never seems unused in between.
        let rest = (total > count).then(|| Held::new(object, total - count));
        self.0.retain(|held| !is_of_object(held));
        self.0.extend(rest);
        Ok(())
    }
}

impl Held {
    fn new(object: &Arc<UserObject>, count: u64) -> Held {
        object.counts.lock().of_graphs += count;
        Held { object: object.clone(), count }
    }
}

impl Clone for Held {
    fn clone(&self) -> Held {
        Held::new(&self.object, self.count)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut counts = self.object.counts.lock();
        counts.of_graphs -= self.count;
        self.object.end_if_unused(&counts);
    }
}
