"""The `rerank` and `retrieve` tasks, with their networks and ranking losses."""
