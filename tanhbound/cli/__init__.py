"""The command line: one thin file for each command, with options, JSON and tables written once."""
