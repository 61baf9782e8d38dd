"""One pure function for each equation. Bare numbers cite De Ryck, Lanthaler and Mishra."""
