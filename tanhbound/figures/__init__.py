"""Pictures, and the figures and tables of De Ryck, Lanthaler and Mishra."""
