"""All that runs in a child process. It decides nothing, and imports nothing heavy."""
