"""Tensors and their operations, on which the readers of ONNX and of PyTorch are both built."""
