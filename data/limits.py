"""The most that a dataset may hold. Each is above what people record, and keeps a small file from filling memory."""

MOST_EPISODES = 1_000_000
MOST_STEPS = 100_000  # of one episode
MOST_STATE_NUMBERS = 1024
MOST_CAMERAS = 16
MOST_RECORDED_PIXELS = 2**25  # of one camera's frame, which is 8K video
MOST_FRAME_PIXELS = 2**21  # of all cameras side by side, as the agent sees them
MOST_TEXT_CHARACTERS = 10_000
