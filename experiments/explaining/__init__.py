"""Why a word did or did not transfer: captions, inner speech, grounding and policy, link by link."""
