"""The `lstm_lm`, `rnn_classify` and `spinn` tasks, and their recurrent networks."""
