"""Makes and scores a learner, whose recognizer trains on the house's generated kinds."""
