"""Reading by question: the index, and the entries and calls that it finds."""
