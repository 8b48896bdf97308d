"""DecSum (Hsu and Tan 2021): the few sentences that carry many reviews to the same decision."""
