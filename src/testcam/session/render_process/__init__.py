"""The process that renders while the command runs, and the recorder's client for it."""
