"""Where a stream's objects live."""
