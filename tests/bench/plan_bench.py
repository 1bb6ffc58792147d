"""Measures plans beside whole-block checkpoints and PyTorch's own budget, and times the planning of Llama 3 70B."""

import functools
import pathlib
import statistics
import sys
import time
import warnings

import torch
import transformers
from torch._prims import rng_prims
from torch.distributed._tools.mod_tracker import ModTracker
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.module_tracker import ModuleTracker

import roofline.torch

sys.path.append(str(pathlib.Path(__file__).parents[1] / "python"))
import training_models

H100 = "h100-sxm"
PYTORCHS_BUDGETS = (1.0, 0.8, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.0)


def with_pytorchs_budgets(model, inputs):
    """The measures of the compiled model at each `activation_memory_budget`, through Inductor's partitioner."""
    found = []
    for budget in PYTORCHS_BUDGETS:
        torch.compiler.reset()
        with torch._functorch.config.patch(activation_memory_budget=budget):
            compiled = torch.compile(model, backend="aot_eager_decomp_partition")
            training_models.step(compiled, inputs)
            found.append(training_models.measured(compiled, inputs))
    return found


def run_watched(op, mode, *args, **kwargs):
    """The compiler wraps a random op that it repeats."""
    TorchDispatchMode.__enter__(mode)
    result = op.py_kernels[torch._C.DispatchKey.CPU](*args, **kwargs)
    TorchDispatchMode.__exit__(mode, None, None, None)
    return result


def let_the_tools_watch_compiled_code():
    """As they are, they make the compiler step aside, and their hooks on modules would break its graph."""
    for mode in (training_models.Tracker, torch.utils.flop_counter._FlopCounterMode):
        mode.ignore_compile_internals = classmethod(lambda _: True)
        for op in (rng_prims.run_and_save_rng_state, rng_prims.run_with_rng_state):
            op.py_impl(mode)(functools.partial(run_watched, op))
    for tracker in (ModTracker, ModuleTracker):
        tracker.__enter__ = tracker.__exit__ = lambda *_: None


def least_repeats(measures, budget):
    within = [flops for peak, flops in measures if peak <= budget]
    return f"{min(within) / measures[0][1] - 1:.1%}" if within else "none fits"


def compare(make):
    torch.manual_seed(0)
    model, inputs, blocks = make()
    by_hand, own = training_models.with_whole_blocks(model, inputs, blocks), with_pytorchs_budgets(model, inputs)
    plain_peak, plain_flops = by_hand[0]
    lowest = min(peak for peak, _ in by_hand)
    for share in (1 / 3, 2 / 3, 1):
        budget = plain_peak - share * (plain_peak - lowest)
        plan = roofline.torch.fit_in_memory(model, inputs, device=H100, budget_bytes=budget)
        plan.apply()
        peak, flops = training_models.measured(model, inputs)
        torch.compiler.reset()
        compiled_peak, _ = training_models.measured(torch.compile(model, backend="aot_eager"), inputs)
        plan.remove()
        figures = [
            f"{budget / plain_peak:.0%}",
            *(f"{each / plan.peak_bytes - 1:+.2%}" for each in (peak, compiled_peak)),
            f"{flops / plain_flops - 1:.1%}",
        ]
        print("|", " | ".join([make.__name__, *figures, *(least_repeats(m, budget) for m in (by_hand, own))]), "|")


def time_llama_3_70b():
    sizes = {"hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64, "num_key_value_heads": 8}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=80, vocab_size=128256, use_cache=False)
    with torch.device("meta"):
        model, tokens = transformers.LlamaForCausalLM(config).bfloat16(), torch.zeros(2, 8192, dtype=torch.long)
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        plan = roofline.torch.fit_in_memory(
            model, {"input_ids": tokens, "labels": tokens}, device=H100, budget_bytes=4e11
        )
        seconds.append(time.perf_counter() - start)
    print(f"Llama 3 70B is planned in {statistics.median(seconds):.1f} s (median of 3).", str(plan).split("\n\n")[0])


warnings.simplefilter("ignore")
time_llama_3_70b()
let_the_tools_watch_compiled_code()
print("| Model | Budget | Peak against the plan | Compiled | Plan | Whole blocks | PyTorch's budget |")
for each in training_models.MODELS:
    compare(each)
