"""The mystery shopper (I5): conversations with known outcomes, and the judging of reports."""
