"""Plans are applied to real models on the CPU, and measured with PyTorch's own tools."""

import copy
import inspect
import pickle
import random
import re

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._subclasses import FakeTensorMode
from training_models import MODELS, decoder, measured, step, unet, vit, with_whole_blocks

from roofline.torch import analyze, fit_in_memory

H100 = "h100-sxm"

pytestmark = pytest.mark.filterwarnings("ignore:The module hierarchy tracking")


def least_peak(model, inputs, **options):
    with pytest.raises(ValueError, match="least peak") as error:
        fit_in_memory(model, inputs, device=H100, budget_bytes=0, **options)
    return int(re.search(r"(\d+) bytes", str(error.value))[1])


def tightest_plan(model, inputs, **options):
    return fit_in_memory(model, inputs, device=H100, budget_bytes=least_peak(model, inputs, **options), **options)


def outcome(model, inputs, autocast=False):
    """Of two steps: the gradients, the state dict and the next random numbers."""
    torch.manual_seed(1)
    random.seed(1)
    for _ in range(2):
        step(model, inputs, autocast)
    gradients = {name: each.grad for name, each in model.named_parameters() if each.requires_grad}
    return gradients, model.state_dict(), torch.rand(4), random.random()


def assert_trains_as_plain(model, plain, inputs, autocast=False):
    torch.testing.assert_close(outcome(model, inputs, autocast), outcome(plain, inputs, autocast), rtol=0, atol=0)


@pytest.mark.parametrize("make", MODELS)
def test_a_plan_holds_its_peak_and_repeats_no_more_than_whole_blocks(make):
    torch.manual_seed(0)
    model, inputs, blocks = make()
    by_hand = with_whole_blocks(model, inputs, blocks)
    plain_peak, least = by_hand[0][0], least_peak(model, inputs)
    assert least <= min(peak for peak, _ in by_hand) < 0.8 * plain_peak
    for budget in (by_hand[1][0], (plain_peak + least) // 2, by_hand[-1][0], least):
        plan = fit_in_memory(model, inputs, device=H100, budget_bytes=budget)
        plan.apply()
        peak, flops = measured(model, inputs)
        plan.remove()
        assert (plan.plain_peak_bytes, plan.peak_bytes) == pytest.approx((plain_peak, peak), rel=0.01)
        assert plan.peak_bytes <= budget
        assert plan.predicted_us > plan.plain_us
        assert all(flops <= own_flops for own_peak, own_flops in by_hand if own_peak <= budget)

    plain = copy.deepcopy(model)
    plan.apply()
    assert_trains_as_plain(model, plain, inputs)


@pytest.mark.parametrize("make", [decoder, unet])
def test_a_plan_holds_under_autocast(make):
    model, inputs, _ = make()
    plain = copy.deepcopy(model)
    with torch.autocast("cpu", torch.bfloat16):
        budget = (least_peak(model, inputs) + measured(plain, inputs, autocast=True)[0]) // 2
        plan = fit_in_memory(model, inputs, device=H100, budget_bytes=budget)
    plain = copy.deepcopy(model)
    plan.apply()
    assert_trains_as_plain(model, plain, inputs, autocast=True)
    assert measured(model, inputs, autocast=True)[0] == pytest.approx(plan.peak_bytes, rel=0.01)


@pytest.mark.parametrize("place", ["meta", "fake"])
def test_a_plan_from_tensors_without_data_is_that_of_real_ones(place):
    model, inputs, _ = decoder()
    expected = fit_in_memory(model, inputs, device=H100, budget_bytes=7e6)
    with torch.device(place) if place == "meta" else FakeTensorMode():
        empty, empty_inputs, _ = decoder()
        plan = fit_in_memory(empty, empty_inputs, device=H100, budget_bytes=7e6)
    assert str(plan) == str(expected)
    if place == "meta":
        plan.apply()
        empty.to_empty(device="cpu").load_state_dict(model.state_dict())
        assert measured(empty, inputs)[0] == pytest.approx(plan.peak_bytes, rel=0.01)


def test_a_plan_says_what_it_does_and_leaves_no_trace():
    model, inputs, _ = vit()
    attributes = [dict(vars(module)) for module in model.modules()]
    signatures = [inspect.signature(module.forward) for module in model.modules()]
    random_state, report = torch.get_rng_state(), analyze(model, inputs, device=H100, backward=True)
    plan = tightest_plan(model, inputs)
    assert torch.equal(random_state, torch.get_rng_state())
    assert (plan.plain_peak_bytes, plan.plain_us) == pytest.approx((report.peak_bytes, report.predicted_us))
    assert plan.predicted_us == pytest.approx(plan.plain_us + sum(row.added_us for row in plan.modules))
    assert re.match(r"The peak goes from 11.8 MB to 5.\d+ MB, and the time on h100-sxm from", str(plan))
    assert all(model.get_submodule(row.module) and row.module in str(plan) for row in plan.modules)

    plan.apply()
    plan.apply()
    assert signatures == [inspect.signature(module.forward) for module in model.modules()]
    roomy = fit_in_memory(model, inputs, device=H100, budget_bytes=float("inf"))
    assert (roomy.modules, roomy.peak_bytes) == ([], plan.plain_peak_bytes)
    for clone in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert measured(clone, inputs)[0] == pytest.approx(plan.peak_bytes, rel=0.01)
        assert all(each.grad is not None for each in clone.parameters())
    plan.remove()
    assert attributes == [vars(module) for module in model.modules()]
    assert not model._forward_pre_hooks


def test_a_larger_input_is_noticed():
    model, inputs, _ = decoder()
    tightest_plan(model, inputs).apply()
    model(inputs["input_ids"][:2, :64])
    with torch.no_grad():
        model(torch.zeros(8, 128, dtype=torch.long))
    for shape in [(5, 128), (1, 256)]:
        with pytest.warns(UserWarning, match="outgrows the plan"):
            model(torch.zeros(shape, dtype=torch.long))

    attention, long, short = nn.MultiheadAttention(8, 1).eval(), torch.ones(64, 8), torch.ones(4, 8)
    fit_in_memory(attention, (short, long, long), device=H100, budget_bytes=1e9).apply()
    with pytest.warns(UserWarning, match="the input query outgrows"):
        attention(query=long, key=long, value=long)
    with pytest.warns(UserWarning, match="training mode outgrows"):
        attention.train()(short, long, long)


def test_a_mask_that_all_blocks_share_does_not_hide_their_plan():
    model, inputs, blocks = decoder(vocab_size=2048)
    peak, flops = with_whole_blocks(model, inputs, blocks)[-1]
    fit_in_memory(model, inputs, device=H100, budget_bytes=peak).apply()
    assert measured(model, inputs)[1] <= flops


def test_the_peak_of_whole_blocks_is_a_budget_to_the_byte():
    layers = [nn.TransformerEncoderLayer(16, 2, 32, batch_first=True) for _ in range(3)]
    model, inputs = Stack(layers), {"x": torch.randn(4, 32, 16)}
    assert least_peak(model, inputs) <= with_whole_blocks(model, inputs, layers)[-1][0]


def test_a_graph_that_is_retained_can_be_differentiated_again():
    model, inputs, _ = decoder()
    expected = torch.autograd.grad(model(**inputs).loss, list(model.parameters()))
    plan = fit_in_memory(model, inputs, device=H100, budget_bytes=9e6)
    assert any(row.recomputes != "all" for row in plan.modules)
    plan.apply()
    loss = model(**inputs).loss
    for _ in range(2):
        found = torch.autograd.grad(loss, list(model.parameters()), retain_graph=True)
        torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_planning_does_not_step_an_optimiser_that_runs_in_the_backward_pass():
    layer, steps = nn.Linear(4, 4), []
    layer.weight.register_post_accumulate_grad_hook(steps.append)
    fit_in_memory(layer, torch.ones(4), device=H100, budget_bytes=1e9)
    assert steps == []
    layer(torch.ones(4)).sum().backward()
    assert len(steps) == 1


def test_a_cache_of_keys_and_values_is_filled_once():
    model, inputs, blocks = decoder(use_cache=True)
    plain, plan = copy.deepcopy(model), tightest_plan(model, inputs)
    plan.apply()
    assert "forward" in vars(blocks[0])
    assert_trains_as_plain(model, plain, inputs)
    assert measured(model, inputs)[0] == pytest.approx(plan.peak_bytes, rel=0.01)
    output = model(**inputs)
    output.loss.backward()
    assert output.past_key_values.get_seq_length() == 128


class Wide(nn.Module):
    """Has much to recompute, and does something before that."""

    def __init__(self, prelude):
        super().__init__()
        self.prelude, self.up, self.down = prelude, nn.Linear(16, 128), nn.Linear(128, 16)
        self.calls, self.history, self.generator = 0, [], torch.Generator()
        self.register_buffer("mean", torch.zeros(16))
        self.register_buffer("table", torch.zeros(2, 16))

    def forward(self, x):
        return self.down(F.gelu(self.up(self.prelude(self, x))).sin())


class Stack(nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.first, self.layers = nn.Linear(16, 16), nn.ModuleList(layers)

    def forward(self, x):
        x = self.first(x)
        for layer in self.layers:
            x = layer(x)
        return {"loss": x.square().mean()}


def counts_calls(module, x):
    module.calls += 1
    module.history.append(1)
    return x * module.calls * len(module.history)


def replaces_a_buffer(module, x):
    module.mean = 0.5 * module.mean + x.detach().mean(0)
    return (x - module.mean).tanh()


@pytest.mark.parametrize("prelude", [counts_calls, replaces_a_buffer])
def test_a_modules_own_state_changes_once(prelude):
    model, inputs = Stack(Wide(prelude) for _ in range(3)), {"x": torch.randn(256, 16)}
    plain = copy.deepcopy(model)
    tightest_plan(model, inputs).apply()
    assert "forward" in vars(model.layers[0])
    assert_trains_as_plain(model, plain, inputs)


class Dense(Stack):
    """Changes each layer's attributes and arguments after its call."""

    def forward(self, x):
        features = [self.first(x)]
        for layer in self.layers:
            layer.calls = 2
            features.append(layer(features))
            layer.calls = 3
        return {"loss": features[-1].square().mean()}


def test_a_repeat_sees_what_the_first_call_saw():
    model = Dense(Wide(lambda module, features: module.calls * sum(features)) for _ in range(4))
    inputs = {"x": torch.randn(256, 16)}
    plain, plan = copy.deepcopy(model), tightest_plan(model, inputs)
    plan.apply()
    assert plan.peak_bytes < 0.5 * plan.plain_peak_bytes
    assert_trains_as_plain(model, plain, inputs)
    # MemTracker's own hooks hold the gradients of a list of inputs.
    assert analyze(model, inputs, device=H100, backward=True).peak_bytes == pytest.approx(plan.peak_bytes, rel=0.03)

    weights = {name: (2 * each).detach().requires_grad_() for name, each in plain.named_parameters()}
    losses = (torch.func.functional_call(each, weights, inputs["x"])["loss"] for each in (model, plain))
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(weights.values())) for loss in losses), rtol=0, atol=0)


def uses_a_table_that_then_changes(module, x):
    y = x + module.table[0]
    module.table.add_(1)
    return y


@pytest.mark.parametrize(
    "prelude",
    [
        uses_a_table_that_then_changes,
        lambda module, x: x.mul_(2),
        lambda module, x: x * random.random(),
        lambda module, x: x * torch.rand(16, generator=module.generator),
    ],
)
def test_what_would_not_repeat_alike_is_not_checkpointed(prelude):
    model = Stack([Wide(prelude), Wide(lambda module, x: x), Wide(prelude)])
    plan = tightest_plan(model, {"x": torch.randn(256, 16)})
    assert [row.module for row in plan.modules] == ["layers.1"]


def test_a_module_that_is_called_several_times_is_planned_as_one():
    model, inputs = Stack([Wide(lambda module, x: x.tanh())] * 4), {"x": torch.randn(256, 16)}
    plain, plan = copy.deepcopy(model), tightest_plan(model, inputs)
    plan.apply()
    assert plan.peak_bytes < 0.5 * plan.plain_peak_bytes
    assert_trains_as_plain(model, plain, inputs)
    assert measured(model, inputs)[0] == pytest.approx(plan.peak_bytes, rel=0.01)


def test_a_flat_sequence_is_cut_into_parts():
    model = nn.Sequential(*[layer for _ in range(16) for layer in (nn.Linear(16, 16), nn.Tanh())])
    x = torch.randn(4096, 16)
    expected = torch.autograd.grad(model(x).sum(), list(model.parameters()))
    plan = tightest_plan(model, x)
    plan.apply()
    assert plan.peak_bytes < 0.55 * plan.plain_peak_bytes
    assert analyze(model, x, device=H100, backward=True).peak_bytes == pytest.approx(plan.peak_bytes, rel=0.01)
    torch.testing.assert_close(torch.autograd.grad(model(x).sum(), list(model.parameters())), expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("model", "budget", "error"),
    [(torch.relu, 1e9, TypeError), (nn.Linear(4, 4), "1e9", TypeError), (nn.Linear(4, 4), float("nan"), ValueError)],
)
def test_bad_arguments_are_named(model, budget, error):
    with pytest.raises(error, match=r"^(model|budget_bytes) must"):
        fit_in_memory(model, torch.ones(4), device=H100, budget_bytes=budget)


class StackWithDropout(nn.Module):
    def __init__(self):
        super().__init__()
        blocks = (nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Dropout(0.1), nn.Linear(256, 64)) for _ in range(4))
        self.blocks = nn.Sequential(*blocks)

    def forward(self, input):
        return {"loss": self.blocks(input).square().mean()}


def test_a_plan_from_meta_tensors_goes_on_the_loaded_model():
    with torch.device("meta"):
        plan = tightest_plan(StackWithDropout(), torch.empty(2048, 64))
    plan = pickle.loads(pickle.dumps(plan))
    model, x = StackWithDropout(), {"input": torch.randn(2048, 64)}
    plain = copy.deepcopy(model)
    plan.apply(model)
    assert pickle.dumps(plan)
    torch.testing.assert_close(outcome(model, x), outcome(plain, x), rtol=0, atol=0)
    assert measured(model, x)[0] < 0.6 * measured(plain, x)[0]
    plan.remove()
    assert not any("forward" in vars(module) for module in model.modules())
    with pytest.raises(ValueError, match="the plan needs a"):
        plan.apply(nn.Linear(64, 64))


@pytest.mark.parametrize(("device", "bytes_of_mask"), [("meta", 1), ("cpu", 4)])
def test_dropouts_mask_has_bytes_unless_a_cpu_runs_it(device, bytes_of_mask):
    x = torch.zeros(1000, 1000, device=device, requires_grad=True)
    plan = fit_in_memory(nn.Sequential(nn.Dropout(), nn.Tanh()), x, device=H100, budget_bytes=1e9)
    # At the peak there are the input and the output, their gradients, that of the tanh's input, and the mask.
    assert plan.peak_bytes == (5 * 4 + bytes_of_mask) * 1e6


def test_a_refusal_says_what_no_checkpoint_frees():
    # The input, the weight, the output and the gradients of those two have 4 MB each.
    with pytest.raises(ValueError, match="gradients take 20 MB"):
        fit_in_memory(nn.Linear(1000, 1000, bias=False), torch.zeros(1000, 1000), device=H100, budget_bytes=1e6)
    with pytest.raises(ValueError, match="DistributedDataParallel"):
        fit_in_memory(nn.DataParallel(nn.Linear(8, 8)), torch.zeros(8, 8), device=H100, budget_bytes=1e6)
