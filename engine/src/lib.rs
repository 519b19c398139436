//! Capture, restore, upkeep and archives, as functions.
