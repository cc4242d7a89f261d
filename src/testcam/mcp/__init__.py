"""`testcam mcp`: the recorder as tools for a coding agent."""
