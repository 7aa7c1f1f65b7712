"""The `tenbri` command: one file for each subcommand."""
