"""Claims, evidence, the judge and repairs."""
