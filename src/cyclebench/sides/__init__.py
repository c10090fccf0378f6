"""The sides of a comparison: a copy of each revision, with an environment of its own over the user's."""
