"""Code that runs inside other programs, and the Python that installs it there."""
