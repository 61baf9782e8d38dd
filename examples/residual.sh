#!/usr/bin/env bash
# From one problem file to a CI gate on its residuals. Run it from the folder above this one.
set -euo pipefail
problem=examples/problems/poisson_1d.toml

tanhbound size --problem $problem --max-residual 1e-4
tanhbound fit --problem $problem --max-residual 1e-4 -o poisson.onnx

# It exits 0 only if every residual is proved within the gate, as the network runs.
tanhbound certify poisson.onnx --problem $problem --max-residual 1e-4
