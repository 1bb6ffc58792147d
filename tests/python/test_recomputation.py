"""Both hooks, end to end through PyTorch's own machinery."""

import functools
import gc
import pickle
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import roofline
from roofline.torch import RuntimeEstimator, checkpoint_policy

H100 = "h100-sxm"


def mlp():
    torch.manual_seed(0)
    layers = [layer for _ in range(4) for layer in (nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64), nn.Tanh())]
    return nn.Sequential(*layers), torch.randn(512, 64)


def gradients(model, output):
    return torch.autograd.grad(output.square().sum(), list(model.parameters()))


class Listening(RuntimeEstimator):
    def __init__(self, device):
        super().__init__(device)
        self.heard = {}

    def __call__(self, node):
        self.heard[node.target] = super().__call__(node)
        return self.heard[node.target]


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_partitioner_consults_the_estimator_and_saves_less(dynamic):
    model, x = mlp()

    def compiled(budget):
        torch.compiler.reset()
        estimator, saved = Listening(H100), []
        settings = {"activation_memory_budget": budget, "activation_memory_budget_runtime_estimator": estimator}
        hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.nbytes) or t, lambda t: t)
        with torch._functorch.config.patch(settings), hooks:
            output = torch.compile(model, backend="aot_eager_decomp_partition", dynamic=dynamic)(x)
        return sum(saved), estimator.heard, gradients(model, output)

    all_bytes, _, _ = compiled(1.0)
    some_bytes, heard, found = compiled(0.3)
    assert heard[torch.ops.aten.addmm.default] > 0
    assert some_bytes < 0.6 * all_bytes
    torch.testing.assert_close(found, gradients(model, model(x)), rtol=1e-4, atol=1e-4)


def test_an_estimate_is_the_prediction_for_the_nodes_shapes():
    a = torch.empty(4096, 4096, dtype=torch.bfloat16, device="meta")
    graph = make_fx(lambda a: torch.softmax(a.t() @ a, -1), tracing_mode="fake")(a).graph
    ops = [roofline.Gemm(m=4096, n=4096, k=4096), roofline.Softmax(rows=4096, cols=4096)]
    expected = [0, 0, *(roofline.predict(H100, op).predicted_us / 1000 for op in ops), 0]
    assert [RuntimeEstimator(H100)(node) for node in graph.nodes] == pytest.approx(expected)


def test_graphs_for_another_device_are_cached_apart(examples):
    devices = (H100, H100, "l4", examples / "capped_h100.json")
    assert pickle.loads(pickle.dumps(RuntimeEstimator(H100))).uuid() == RuntimeEstimator(H100).uuid()
    assert len({RuntimeEstimator(device).uuid() for device in devices}) == 3


class Watch(TorchDispatchMode):
    """Sees which ops really run, and how many bytes of their results are still alive."""

    def __init__(self):
        super().__init__()
        self.ran, self.storages = [], weakref.WeakSet()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.ran.append(func)
        if isinstance(result, torch.Tensor) and not func.is_view:
            self.storages.add(result.untyped_storage())
        return result

    def alive(self):
        gc.collect()
        return sum(storage.nbytes() for storage in self.storages)


def test_a_checkpoint_keeps_to_its_budget_and_recomputes_less_with_more():
    model, x = mlp()
    with Watch() as watch:
        output = model(x)
    everything, expected = watch.alive() - output.nbytes, gradients(model, output)
    products_run_again = []
    for budget in (0, everything // 4, everything // 2):
        context_fn = checkpoint_policy(model, (x,), device=H100, budget_bytes=budget)
        for _ in range(2):  # a policy serves any number of calls
            with Watch() as watch:
                output = checkpoint(model, x, use_reentrant=False, context_fn=context_fn)
            assert 0.8 * budget <= watch.alive() - output.nbytes <= budget
            with Watch() as watch:
                torch.testing.assert_close(gradients(model, output), expected, rtol=0, atol=0)
        products_run_again.append(watch.ran.count(torch.ops.aten.addmm.default))
    assert products_run_again[0] == 8
    assert products_run_again[0] > products_run_again[1] >= products_run_again[2]


def test_the_dearer_of_two_equal_results_is_kept():
    deep, shallow = nn.Linear(4096, 256, bias=False), nn.Linear(8, 256)
    x = torch.randn(256, 4096)

    def both(x):
        return (deep(x) * shallow(x[:, :8])).sum()

    context_fn = checkpoint_policy(both, x, device=H100, budget_bytes=256 * 256 * 4)
    loss = checkpoint(both, x, use_reentrant=False, context_fn=context_fn)
    with Watch() as watch:
        torch.autograd.grad(loss, shallow.bias)
    assert torch.ops.aten.addmm.default in watch.ran
    assert torch.ops.aten.mm.default not in watch.ran


@pytest.mark.parametrize("budget", [0, 3_000, 10_000, 1e9])
def test_random_numbers_and_writes_in_place_leave_the_gradients_unchanged(budget):
    layer, x = nn.Linear(16, 16, bias=False), torch.randn(2, 2, 8, 16)

    def block(x):
        y = layer(x).add_(1) * torch.rand(2, 2, 8, 16)
        y = F.scaled_dot_product_attention(y, y, y) * torch.rand(16)
        return F.dropout(layer(y).mul_(2), 0.5).sin()

    context_fn = checkpoint_policy(block, x, device=H100, budget_bytes=budget)
    torch.manual_seed(1)
    expected = gradients(layer, block(x))
    torch.manual_seed(1)
    found = gradients(layer, checkpoint(block, x, use_reentrant=False, context_fn=context_fn))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_policy_can_be_made_inside_the_autocast_of_its_run():
    model, x = mlp()
    with torch.autocast("cpu"):
        context_fn = checkpoint_policy(model, x, device=H100, budget_bytes=2e5)
        found = checkpoint(model, x, use_reentrant=False, context_fn=context_fn)
    with torch.autocast("cpu"):
        expected = model(x)
    torch.testing.assert_close(gradients(model, found), gradients(model, expected), rtol=0, atol=0)


def test_a_policy_never_holds_more_than_autograd_and_with_that_much_repeats_nothing():
    model, x = mlp()

    def held_and_ops(run):
        with Watch() as forward:
            output = run()
        held = forward.alive() - output.nbytes
        with Watch() as backward:
            gradients(model, output)
        return held, backward.ran

    plain, plain_ops = held_and_ops(lambda: model(x))
    for budget in (plain - 1, plain, 1e12):
        policy = checkpoint_policy(model, x, device=H100, budget_bytes=budget)
        held, ops = held_and_ops(functools.partial(checkpoint, model, x, use_reentrant=False, context_fn=policy))
        assert held <= policy.kept_bytes <= min(budget, plain)
        assert (ops == plain_ops) == (policy.recomputed == []) == (budget >= plain)


def test_a_policy_from_the_cpu_keeps_the_same_result_where_dropout_is_one_kernel():
    def block(x):
        return ((F.dropout(x)[:, :8] * 2)[:, :, None] * x[:, None]).sin()

    x = torch.randn(64, 64, requires_grad=True)
    policy = checkpoint_policy(block, x, device=H100, budget_bytes=64 * 8 * 4)
    assert [(result.name, result.shapes) for result in policy.kept] == [("aten::mul", "64x8")]
    with FakeTensorMode():
        on_gpu, (keeping, _) = torch.empty(64, 64, device="cuda"), policy()
        with Watch() as watch, keeping:
            block(on_gpu)
            assert (torch.ops.aten.native_dropout.default in watch.ran, watch.alive()) == (True, policy.kept_bytes)
