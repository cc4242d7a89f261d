"""The HTML report that a reviewer opens."""
