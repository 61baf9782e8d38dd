"""One typed function for each command. Each loads only what it needs."""
