"""From a failed target to a finding: blame, shrinking, and telling bugs apart."""
