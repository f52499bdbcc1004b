//! Linking. Its result is no machine code but the texts themselves, which loading reads as one module.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::{Result, require};
use crate::modules::image::{self, Text};
use crate::modules::source::Source;
use crate::settings::Settings;

/// The inputs of a link, and its results.
#[derive(Default)]
pub struct Link {
    texts: Mutex<Vec<Text>>,
    /// The program may read each until the link is destroyed.
    images: Mutex<Vec<Arc<[u8]>>>,
}

impl Link {
    /// `cuLinkAddData`
    pub fn add(&self, texts: Vec<Text>, settings: &Settings) -> Result {
        for text in &texts {
            Source::check_alone(text, settings)?;
        }
        self.texts.lock().extend(texts);
        Ok(())
    }

    /// `cuLinkComplete`
    pub fn complete(&self, settings: &Settings) -> Result<Arc<[u8]>> {
        let texts = self.texts.lock().clone();
        require(!texts.is_empty(), "nothing has been added to the link")?;
        let image: Arc<[u8]> = image::join(&texts).into();
        Source::parse(texts, settings)?;
        self.images.lock().push(image.clone());
        Ok(image)
    }
}
