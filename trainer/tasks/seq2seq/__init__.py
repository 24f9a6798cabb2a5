"""The `seq2seq` task, its sharded Transformer and its beam search."""
