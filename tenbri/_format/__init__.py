"""Format v1 as pure functions of values: no clock, no files, no network."""
