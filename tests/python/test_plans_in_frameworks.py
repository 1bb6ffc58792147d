"""An applied plan under torch.compile, DDP and FSDP2."""

import copy
import datetime
import functools
import os

import pytest
import torch
import torch.distributed as dist
from test_fit_in_memory import H100, Stack, Wide, outcome, tightest_plan
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, init_device_mesh
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_map_only
from training_models import decoder, unet

from roofline.torch import analyze, fit_in_memory


def saved_bytes(model, inputs):
    sizes = {}

    def note(tensor):
        if not isinstance(tensor, DTensor):
            sizes[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        loss = model(**inputs)["loss"]
    loss.backward()
    return sum(sizes.values())


@pytest.mark.parametrize("make", [functools.partial(decoder, use_cache=True, num_hidden_layers=2), unet])
def test_a_compiled_model_follows_its_plan_in_one_graph(make):
    torch.compiler.reset()
    model, inputs, _ = make()
    plain, plan = copy.deepcopy(model), tightest_plan(model, inputs)
    plan.apply()
    model.compile(backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(outcome(model, inputs), outcome(plain, inputs))
    assert saved_bytes(model, inputs) < min(plan.peak_bytes, 0.7 * saved_bytes(plain, inputs))


def test_the_debugging_back_end_keeps_what_it_cannot_repeat():
    torch.compiler.reset()
    model, inputs, _ = unet()
    plain = copy.deepcopy(model)
    tightest_plan(model, inputs).apply()
    model.compile(backend="eager")
    with pytest.warns(UserWarning, match="cannot recompute random or stateful ops"):
        torch.testing.assert_close(outcome(model, inputs), outcome(plain, inputs))


def test_a_compiled_model_warns_of_what_its_plan_cannot_do():
    torch.compiler.reset()
    model = Stack(Wide(lambda module, x: x) for _ in range(2))
    for layer in model.layers:
        torch.nn.utils.parametrizations.spectral_norm(layer.up)
    plain = copy.deepcopy(model)
    tightest_plan(model, {"x": torch.randn(256, 16)}).apply()
    model.compile(backend="aot_eager", fullgraph=True)
    larger = {"x": torch.randn(300, 16)}
    with pytest.warns(UserWarning, match="outgrows"), pytest.warns(UserWarning, match="changes its own buffers"):
        torch.testing.assert_close(outcome(model, larger), outcome(plain, larger))


def with_ddp(model, blocks):
    return DistributedDataParallel(model)


def with_fsdp(model, blocks):
    mesh = init_device_mesh("cpu", (2,))
    for module in [*blocks, model]:
        fully_shard(module, mesh=mesh)
    return model


def train_as_rank(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group("gloo", rank=rank, world_size=2, init_method=f"file://{store}", timeout=timeout)
    for wrap in (with_ddp, with_fsdp):
        for make in (functools.partial(decoder, num_hidden_layers=3), unet):
            found = []
            for when in ("never", "before", "after"):
                torch.manual_seed(0)
                model, inputs, blocks = make()
                inputs = {name: tensor.chunk(2)[rank] for name, tensor in inputs.items()}
                if when != "never":
                    budget = 0.7 * analyze(model, inputs, device=H100, backward=True).peak_bytes
                    plan = fit_in_memory(model, inputs, device=H100, budget_bytes=budget)
                if when == "before":
                    plan.apply()
                model = wrap(model, blocks)
                if when == "after":
                    plan.apply()
                results = tree_map_only(DTensor, DTensor.full_tensor, outcome(model, inputs))
                found.append((copy.deepcopy(results), saved_bytes(model, inputs)))
            for results, saved in found[1:]:
                torch.testing.assert_close(results, found[0][0], rtol=0, atol=0)
                assert saved < 0.8 * found[0][1]
    dist.destroy_process_group()


def test_two_ranks_train_as_they_do_without_a_plan(tmp_path):
    torch.multiprocessing.spawn(train_as_rank, (tmp_path / "store",), nprocs=2)
