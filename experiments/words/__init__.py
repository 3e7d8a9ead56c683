"""Words from five captions: a recognizer, its training, and the lexicon that it fills."""
