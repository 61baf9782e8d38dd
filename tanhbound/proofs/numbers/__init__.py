"""The kinds of number in which a graph is walked on many pieces at once: floats, intervals, affine forms and balls."""
