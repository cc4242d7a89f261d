"""The version, which flit also reads. Importing it from the package's root would form a cycle."""

__version__ = "0.1.0"
