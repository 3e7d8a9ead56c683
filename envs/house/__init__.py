"""The 3D house: its world, renderer, tasks, demonstrator, narrator and adapters."""
