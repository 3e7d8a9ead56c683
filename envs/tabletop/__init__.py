"""A gripper over a table of YCB's scanned objects, in MuJoCo. Importing this registers `Tabletop-v0` in Gymnasium."""

from ...data.errors import require

require("gymnasium", extra="tabletop").register("Tabletop-v0", f"{__name__}.environment:TabletopEnvironment")
