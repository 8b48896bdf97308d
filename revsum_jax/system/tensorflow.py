"""TensorFlow, kept to the CPU. Import it from here and nowhere else."""

import os

# Errors only: it takes a full prefetch buffer for starvation. Importing JAX has set this to 1.
if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Nothing here multiplies; it only logs.
os.environ.setdefault("NO_GCE_CHECK", "true")  # Or it may ask a cloud metadata server who it is.

import tensorflow as tf

# TensorFlow would otherwise reserve the memory of the accelerator that JAX trains on.
tf.config.set_visible_devices([], "GPU")
tf.config.set_visible_devices([], "TPU")

__all__ = ["tf"]
