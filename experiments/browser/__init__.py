"""The pages on which people caption frames, play the tasks and instruct an agent."""
