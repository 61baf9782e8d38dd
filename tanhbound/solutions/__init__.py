"""The solution of an equation as a target: a polynomial at a proved distance from it. See `docs/solutions.md`.

`form`, `monotonicity`, `polynomials` and `proof` prove. The other modules only search, or present what was proved.
"""
