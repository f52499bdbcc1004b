mod allocating;
mod copies;
mod managed;
mod pointers;
mod pools;
mod sets;
mod support;
mod values;
