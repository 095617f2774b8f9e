"""When clraw was imported, and the loaders of the modules whose files Python had read by then."""

import sys
import time

TIME = time.time()
LOADERS = [vars(one).get("__loader__") for one in [*sys.modules.values()] if type(one) is type(sys)]
