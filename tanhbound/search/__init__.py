"""All that only chooses. A fault here costs time or tightness, and never makes a guarantee false."""
