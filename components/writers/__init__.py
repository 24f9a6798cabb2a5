"""Writes rows to a file, with one writer for each format. `table.write_rows` is the entry."""
