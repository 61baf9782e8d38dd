"""The `Network` type and its files: JSON, npz and ONNX."""
