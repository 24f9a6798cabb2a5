"""Runs graphs without first optimising them."""

import contextlib
from collections.abc import Iterator

import tensorflow as tf

_OPTION = "disable_meta_optimizer"


@contextlib.contextmanager
def unoptimised(is_wanted: bool = True) -> Iterator[None]:
    """Skips Grappler for the functions that are called in the block.

    It takes about a second for an encoder's gradients, which a few calls cannot win back. A
    function that is called again after the block is optimised then.
    """
    before = tf.config.optimizer.get_experimental_options().get(_OPTION, False)
    tf.config.optimizer.set_experimental_options({_OPTION: before or is_wanted})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({_OPTION: before})
