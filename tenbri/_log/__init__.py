"""Reading and writing a stream in a store."""
