"""The `pretrain` task: masked-LM records, masking and the pretraining heads."""
