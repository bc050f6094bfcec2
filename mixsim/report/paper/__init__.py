"""The paper that mixsim reproduces: its models and printed values, and how ours compare."""
