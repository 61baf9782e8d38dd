"""Reads files of named arrays: .npz, .safetensors, and what `torch.save` writes."""
