"""The files of Hugging Face's tokenizers, to and from a `Vocabulary`. None needs TensorFlow."""
