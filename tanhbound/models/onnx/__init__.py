"""Reads, runs and writes ONNX files."""
