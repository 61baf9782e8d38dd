#!/usr/bin/env bash
# From a PyTorch PINN to a CI gate. Run it from the folder above this one, with torch and onnxscript installed.
set -euo pipefail

python examples/train_heat.py

# It exits 0 only if the error against the equation's solution, and every residual, is proved within its gate.
tanhbound certify heat.onnx --problem examples/heat.toml --eps 1e-2 --max-residual 0.1
