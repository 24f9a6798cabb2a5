"""The search index that lives inside an export: terms, postings, vectors and their ranking."""
