#!/usr/bin/env bash
# From a formula to a certified network. It writes runge.onnx in the current folder.
set -euo pipefail

# The widths that the theorems guarantee.
tanhbound size --f "1/(1+25x^2)" --domain -1:1 --eps 1e-6

# A network that works in float64, certified as it is saved.
tanhbound fit --f "1/(1+25x^2)" --domain -1:1 --eps 1e-6 -o runge.onnx
