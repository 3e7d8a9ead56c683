"""Reads a LeRobot dataset, in the formats v2.0, v2.1 and v3.0, with video or images. Its files are not trusted."""
