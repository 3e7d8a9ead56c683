"""The objects: scans from the YCB object and model set (Calli et al., 2015), each in about its natural colour."""

from typing import NamedTuple

COLORS = {
    "red": (0.75, 0.12, 0.1),
    "yellow": (0.9, 0.78, 0.12),
    "green": (0.3, 0.6, 0.2),
    "orange": (0.92, 0.45, 0.12),
    "blue": (0.14, 0.3, 0.7),
    "white": (0.92, 0.92, 0.9),
    "black": (0.14, 0.14, 0.15),
}


class Kind(NamedTuple):
    name: str
    color: str
    scan: str


KINDS = (
    Kind("apple", "red", "013_apple"),
    Kind("strawberry", "red", "012_strawberry"),
    Kind("mug", "red", "025_mug"),
    Kind("crackers", "red", "003_cracker_box"),
    Kind("soup", "red", "005_tomato_soup_can"),
    Kind("brick", "red", "061_foam_brick"),
    Kind("banana", "yellow", "011_banana"),
    Kind("lemon", "yellow", "014_lemon"),
    Kind("mustard", "yellow", "006_mustard_bottle"),
    Kind("sugar", "yellow", "004_sugar_box"),
    Kind("pear", "green", "016_pear"),
    Kind("sponge", "green", "026_sponge"),
    Kind("duplo", "green", "073-a_lego_duplo"),
    Kind("peach", "orange", "015_peach"),
    Kind("drill", "orange", "035_power_drill"),
    Kind("airplane", "orange", "072-a_toy_airplane"),
    Kind("pitcher", "blue", "019_pitcher_base"),
    Kind("tuna", "blue", "007_tuna_fish_can"),
    Kind("spam", "blue", "010_potted_meat_can"),
    Kind("racquetball", "blue", "057_racquetball"),
    Kind("bleach", "white", "021_bleach_cleanser"),
    Kind("baseball", "white", "055_baseball"),
    Kind("clamp", "black", "051_large_clamp"),
    Kind("marker", "black", "040_large_marker"),
)
# No demonstration or caption has these, so they are new to any agent.
STRANGERS = (
    Kind("jello", "red", "009_gelatin_box"),
    Kind("plum", "blue", "018_plum"),
    Kind("windex", "blue", "022_windex_bottle"),
    Kind("cube", "white", "077_rubiks_cube"),
    Kind("cup", "orange", "065-f_cups"),
    Kind("tennis ball", "yellow", "056_tennis_ball"),
    Kind("coffee", "green", "002_master_chef_can"),
    Kind("padlock", "black", "038_padlock"),
)
ALL_KINDS = KINDS + STRANGERS
NAMES = tuple(kind.name for kind in KINDS)
BOWL_SCAN = "024_bowl"
