"""Words that an agent is taught after its training."""
