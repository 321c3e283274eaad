//! Index arrays and masks. Their [`entries`] and [`masks`] become a [`table`] of offsets, which a [`transfer`] follows.

pub(in crate::backend::cpu) mod entries;
pub(in crate::backend::cpu) mod masks;
pub(in crate::backend::cpu) mod table;
pub(in crate::backend::cpu) mod transfer;
