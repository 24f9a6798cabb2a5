import os

import hypothesis

from trainer.environment import set_defaults

set_defaults()
# Toy models gain nothing from threads, and the other worker needs its core.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
