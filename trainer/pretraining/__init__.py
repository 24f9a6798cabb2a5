"""What `pretrain` is made of: spans of text, masks, and the network."""
