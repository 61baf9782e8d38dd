"""Chebyshev polynomials: their transforms, their ranges and means, and the polynomial with a remainder."""
