"""Models, which are dense chains or general graphs, and a reader for each format."""
