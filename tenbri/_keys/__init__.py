"""The keys directory: signing keys, data keys, and what this machine remembers of a stream."""
