import pytest
from jax.experimental.pallas import mosaic_gpu, tpu

from revsum_jax.kernels.gpu import lstm as fused_gpu

_NEED = fused_gpu.unmet_need(256, "bfloat16")
needs_mosaic_gpu = pytest.mark.skipif(bool(_NEED), reason=f"The GPU kernel needs {_NEED}.")
FUSED = [pytest.param("fused_gpu", marks=needs_mosaic_gpu), "fused_tpu"]


def interpreted(name):
    """Memory starts as NaN in both. They print any race, or in newer JAX raise it."""
    if name == "fused_tpu":
        # Two cores share the grid's parallel axes, as on a v4 or a v5p.
        settings = tpu.InterpretParams(detect_races=True, num_cores_or_threads=2)
        return tpu.force_tpu_interpret_mode(settings)
    # This one takes a barrier to order all memory, so it would not notice a missing fence.
    settings = mosaic_gpu.InterpretGPUParams(detect_races=True, inline_mgpu="ignore")
    return mosaic_gpu.force_gpu_interpret_mode(settings)
