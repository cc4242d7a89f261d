"""Renders raw recordings into videos, clips, posters and previews, from a queue of jobs."""
