"""The code that a certificate rests on. It imports nothing that steers; `docs/rounding.md` derives its constants."""
