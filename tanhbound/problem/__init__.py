"""What is to be approximated: a target on a box, in a norm."""
