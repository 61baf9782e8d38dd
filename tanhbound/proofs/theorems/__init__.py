"""The sizing theorems, side by side: each gives widths and an error bound."""
