import pytest
from jax.experimental.pallas import mosaic_gpu, tpu

from revsum_jax.kernels import fused_gpu

_NEED = fused_gpu.unmet_need(256, "bfloat16")
needs_mosaic_gpu = pytest.mark.skipif(bool(_NEED), reason=f"The GPU kernel needs {_NEED}.")
FUSED = [pytest.param("fused_gpu", marks=needs_mosaic_gpu), "fused_tpu"]


def interpreted(name):
    """Memory starts as NaN in both. The GPU's prints any race, or in newer JAX raises it."""
    if name == "fused_tpu":
        return tpu.force_tpu_interpret_mode()
    return mosaic_gpu.force_gpu_interpret_mode(mosaic_gpu.InterpretGPUParams(detect_races=True))
