"""Views of vitals: diagnoses, observations, audits and adoption."""
