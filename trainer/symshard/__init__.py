"""The Transformer in equal shards, and how it decodes."""
