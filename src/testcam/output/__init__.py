"""What a run leaves for people and programs: the manifest, the terminal summary and the report."""
