"""Networks, their objectives and pure update steps. Learners here see only pixels and text."""
