"""The formula language: reading it, its one expression tree, and its evaluation."""
