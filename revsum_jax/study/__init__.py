"""The paper's study: sweeps of its models, and tables, figures and pages made from saved runs."""
