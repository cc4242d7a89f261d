"""Captures Chromium-family browsers as a passive DevTools client."""
