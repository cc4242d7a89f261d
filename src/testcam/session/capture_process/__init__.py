"""The process that writes the raw recordings, and the recorder's client for it."""
