"""The rigorous error of a network against a formula. `docs/rounding.md` derives the constants."""
