"""Publishes finished runs to GitHub."""
