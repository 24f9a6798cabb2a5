import hypothesis

from trainer.environment import set_defaults

set_defaults()
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
