"""The steps of the search tasks, whose data are a corpus, queries and judgments.

A document's shard follows from its id. So a later join sends only ids and queries through Beam's
shuffle, to the worker that reads that shard, and no worker holds more than a shard of the corpus.
"""
