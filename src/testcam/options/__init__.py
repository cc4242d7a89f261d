"""The option table, the parsers of option values, and the sources that options are read from."""
