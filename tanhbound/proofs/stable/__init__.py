"""The networks of the method `stable`, whose guarantee holds in floats. `docs/proofs/stable.md` has the proof."""
