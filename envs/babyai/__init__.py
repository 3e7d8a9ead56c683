"""BabyAI, through `minigrid`. Importing it needs the extra `babyai`."""
