"""What `rerank` and `retrieve` are made of: lists of documents, their losses, and networks."""
