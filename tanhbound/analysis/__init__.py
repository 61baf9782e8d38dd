"""What can be proved about a formula on a box, with Arb. Sampling is never a bound."""
