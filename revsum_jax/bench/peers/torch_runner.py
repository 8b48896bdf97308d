"""Steps the PyTorch model on batches that are already on its device."""

import functools
from collections.abc import Callable

import numpy as np
import torch

from revsum_jax.bench.cases import Case
from revsum_jax.bench.job import Job, Variant
from revsum_jax.bench.peers.torch_lstms import Text
from revsum_jax.bench.peers.torch_model import ReviewCentric
from revsum_jax.corpus.arrays import gather_batch
from revsum_jax.errors import UserError


class TorchRunner:
    """See `Runner`. It uses one GPU, or all of the CPU's cores."""

    def __init__(self, job: Job, variant: Variant, *, tuned: bool) -> None:
        config, vocabulary = job.config, job.workload.vocabulary
        on_gpu = config.runtime.platform == "gpu"
        if on_gpu and not torch.cuda.is_available():
            raise UserError(f"PyTorch {torch.__version__} sees no GPU.")
        on_avx2 = not on_gpu and torch.backends.cpu.get_cpu_capability() == "AVX2"
        if on_avx2 and variant.precision == "bfloat16":  # One step would take minutes.
            raise RuntimeError("AVX2 has no bfloat16 products")
        self._job, self._variant = job, variant
        self._device = torch.device("cuda" if on_gpu else "cpu")
        self._dtype = getattr(torch, variant.precision)
        torch.manual_seed(config.seed)
        if tuned:
            torch.set_flush_denormal(True)  # As XLA does.
            torch.set_float32_matmul_precision("high" if on_gpu else "highest")
        self.model = ReviewCentric(
            config.model,
            vocabulary.tokenizer.vocab_size,
            vocabulary.vectors,
            lstm=variant.lstm,
            tuned=tuned,
        )
        self.model.to(self._device).train(not job.inference)
        if job.inference:  # Once, where autocast would round the weights on every call.
            self.model.to(self._dtype)
        self._parameters = [p for p in self.model.parameters() if p.requires_grad]
        self._optimizer = torch.optim.AdamW(
            self._parameters,
            config.optimizer.learning_rate,
            weight_decay=config.optimizer.weight_decay,
            fused=tuned or None,
            capturable=variant.cuda_graphs,
        )
        if variant.torch_compile:  # One program serves all widths.
            self.model.compile(dynamic=True)
        self._step_for = functools.cache(self._build_step)

    def run(self, case: Case, steps: int) -> float:
        step = self._step_for(case)
        for _ in range(steps):
            step()
        if self._device.type == "cuda":
            torch.cuda.synchronize()
        return 0.0

    def peak_device_bytes(self) -> int | None:
        return torch.cuda.max_memory_allocated() if self._device.type == "cuda" else None

    def multiplier(self, size: int) -> tuple[Callable[[], object], int]:
        matrix = torch.ones(size, size, dtype=self._dtype, device=self._device)
        return lambda: (matrix @ matrix)[0, 0].item(), 1

    def _build_step(self, case: Case) -> Callable[[], object]:
        rows = np.array(case.rows)
        batch = gather_batch(self._job.workload.split, rows, case.width, case.summary_width)
        texts = Text.of(*batch.review, self._device), Text.of(*batch.summary, self._device)
        labels = torch.tensor(batch.labels, device=self._device).long()
        step = functools.partial(self._train, *texts, labels)
        if self._job.inference:
            step = functools.partial(self._predict, *texts)
        return _captured(step) if self._variant.cuda_graphs else step

    def _train(self, review: Text, summary: Text, labels: torch.Tensor) -> None:
        self._optimizer.zero_grad()
        mixed = self._dtype != torch.float32
        with torch.autocast(self._device.type, self._dtype, enabled=mixed, cache_enabled=False):
            loss = torch.nn.functional.cross_entropy(self.model(review, summary), labels)
        loss.backward()
        if limit := self._job.config.optimizer.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self._parameters, limit)
        self._optimizer.step()

    @torch.inference_mode()
    def _predict(self, review: Text, summary: Text) -> None:
        self.model(review, summary).softmax(dim=-1)


def _captured(step: Callable[[], object]) -> Callable[[], object]:
    """`step` as a CUDA graph. Capture needs it to have run first, on a side stream."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    # The graph reads the step's tensors by address, so the step must outlive it.
    return lambda: (graph.replay(), step)
