"""The pipeline steps of the search tasks, whose data are a corpus, queries and judgments.

A document's shard is a hash of its id. Later joins therefore send only ids and queries through
Beam's shuffle, to the worker that reads that shard, and no worker holds more than one shard of the
corpus.
"""
