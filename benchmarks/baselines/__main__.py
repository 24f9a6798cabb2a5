"""Measures `domain_adapt`, `evidence` and `spinn` against their baselines, with paired intervals.

    WEFT_DATA=... .venv/bin/python -m benchmarks.baselines FOLDER [PART ...]

FOLDER keeps each finished training's answers, so a second call repeats none. Name a new one after
changing the code.
"""

from benchmarks.baselines.claims import climate_fever, scifact
from benchmarks.baselines.domains import domain_adapt, domain_adapt_default_encoder
from benchmarks.baselines.trees import spinn
from benchmarks.runs import main

main(__doc__, domain_adapt, domain_adapt_default_encoder, scifact, climate_fever, spinn)
