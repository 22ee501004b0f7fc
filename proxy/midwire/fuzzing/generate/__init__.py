"""Choosing the cases of a campaign: the deterministic stage, then the havoc stage."""
