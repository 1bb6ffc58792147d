"""Ops that hide their work: in a function, in a list of weights, or on other ranks."""

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from test_analyze import H100, names
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch._inductor.fx_passes import overlap_scheduling
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.flop_counter import FlopCounterMode

import roofline
from roofline.torch import Recorder, RuntimeEstimator, analyze, checkpoint_policy


def flops(function, *args, backward=False):
    return analyze(function, args, device=H100, backward=backward).matmul_flops


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_counts_the_pairs_that_its_mask_lets_through():
    q, document = torch.randn(3, 2, 256, 16), torch.arange(256) // 64
    per_pair = 3 * 2 * 4 * 16
    assert flops(flex_attention, q, q, q) == per_pair * 256 * 256
    for rule, pairs in [
        (lambda b, h, i, j: i >= j, 256 * 257 // 2),
        (lambda b, h, i, j: document[i] == document[j], 4 * 64 * 64),
    ]:
        mask = create_block_mask(rule, None, None, 256, 256, device="cpu")
        assert flops(flex_attention, q, q, q, None, mask) == per_pair * pairs


def test_control_flow_counts_what_runs():
    w, product = torch.randn(8, 8), 2 * 8**3

    def branch(x, taken):
        return torch.cond(torch.tensor(taken), lambda x: x @ x, lambda x: x + 1, (x,))

    assert (flops(branch, w, True), flops(branch, w, False)) == (product, 0)
    assert (
        flops(lambda: while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x @ w), (torch.tensor(0), w))) == 3 * product
    )
    assert flops(lambda: map_rows(lambda x: x @ w, torch.randn(5, 8, 8))) == 5 * product
    assert flops(lambda: scan(lambda carry, x: (carry @ x, x + 1), w, torch.randn(5, 8, 8))) == 5 * product
    assert flops(branch, w.clone().requires_grad_(), True, backward=True) == 3 * product


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers_count_the_products_of_their_unrolled_form(kind, backward):
    with torch.device("meta"):  # where PyTorch unrolls them, so that its counter sees the products
        layer, x = kind(12, 32, num_layers=2, bidirectional=True), torch.randn(5, 3, 12)
        state = torch.zeros(4, 3, 32, requires_grad=True)
    state = (state, state) if kind is nn.LSTM else state
    with FlopCounterMode(display=False) as counter:
        output = layer(x, state)[0]
        if backward:
            output.sum().backward()
    assert flops(layer, x, state, backward=backward) == counter.get_total_flops() > 0


def test_packed_sequences_count_their_own_tokens():
    packed = nn.utils.rnn.pack_sequence([torch.randn(7, 12), torch.randn(2, 12)])
    assert flops(lambda: nn.LSTM(12, 32)(packed)) == 2 * 9 * 4 * 32 * (12 + 32)


def test_a_sum_of_products_counts_each():
    assert flops(torch.addbmm, torch.randn(5, 11), torch.randn(3, 5, 7), torch.randn(3, 7, 11)) == 2 * 3 * 5 * 7 * 11


@pytest.fixture
def group():
    """Rank 0 of four, whose collectives send nothing."""
    dist.init_process_group("fake", rank=0, world_size=4, store=FakeStore())
    yield dist.group.WORLD
    dist.destroy_process_group()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_collectives_have_their_group_and_their_whole_message(group):
    part, whole, pair = torch.ones(100), torch.ones(400), dist.new_group([0, 1])
    with Recorder(H100) as recorder:
        dist.all_reduce(whole, group=pair)
        dist.all_gather_into_tensor(whole, part)
        dist.all_gather(list(whole.chunk(4)), part)
        dist.reduce_scatter_tensor(part, whole)
        dist.all_to_all_single(torch.empty(400), whole)
        functional.all_reduce(whole, "sum", pair).wait()
        functional.all_gather_tensor(part, 0, group).wait()
        functional.reduce_scatter_tensor(whole, "sum", 0, group).wait()
        dist.broadcast(part, 0)
    report = recorder.report()
    reduce, gather, scatter = ("all_reduce", 2), ("all_gather", 4), ("reduce_scatter", 4)
    assert [(op.op, op.ranks) for op in report.ops] == [
        reduce,
        gather,
        gather,
        scatter,
        ("all_to_all", 4),
        reduce,
        gather,
        scatter,
    ]
    assert {op.message_bytes for op in report.ops} == {1600}
    assert [op.name for op in report.unmodelled] == ["c10d::broadcast_"]


def test_a_dtensor_counts_its_own_shard(group):
    mesh = init_device_mesh("cpu", (4,))
    x = DTensor.from_local(torch.randn(8, 16), mesh, [Shard(1)])
    weight = DTensor.from_local(torch.randn(16, 32), mesh, [Shard(0)])
    report = analyze(lambda: (x @ weight).redistribute(mesh, [Replicate()]), device=H100)
    assert names(report) == ["mm", "_c10d_functional::all_reduce"]
    assert report.matmul_flops == 2 * 8 * 16 * 32
    assert report.peak_bytes == 4 * (8 * 16 + 16 * 32 + 2 * 8 * 32)


def test_recomputation_prices_a_collective_by_its_links(group):
    def gathered(shard):
        collectives = torch.ops._c10d_functional
        return collectives.wait_tensor(collectives.all_gather_into_tensor(shard, 4, group.group_name))

    shard = torch.randn(256, 1024)
    gather = next(
        node for node in make_fx(gathered, tracing_mode="fake")(shard).graph.nodes if "all_gather" in node.name
    )
    expected = roofline.predict(H100, roofline.AllGather(ranks=4, message_bytes=4 << 20, dtype="fp32"))
    assert 1000 * RuntimeEstimator(H100)(gather) == pytest.approx(expected.predicted_us)

    x = torch.randn(1024, 1024, requires_grad=True)
    policy = checkpoint_policy(lambda: (x.sin() * gathered(shard)).cos(), device=H100, budget_bytes=4 << 20)
    assert [result.name for result in policy.kept] == ["_c10d_functional::all_gather_into_tensor"]
    assert policy.kept_bytes == 4 << 20
    assert "all_gather_into_tensor, call 0: 1024x1024, 4,194,304 bytes" in repr(policy)


def test_an_op_without_a_formula_costs_at_least_its_result():
    graph = make_fx(lambda x, i: x.take(i))(
        torch.empty(8, device="meta"), torch.zeros(1 << 26, dtype=torch.long, device="meta")
    )
    (take,) = (node for node in graph.graph.nodes if node.op == "call_function")
    assert RuntimeEstimator(H100)(take) > 1000 * (4 << 26) / 3.35e12


@pytest.mark.skipif(torch.__version__ < "2.16", reason="the scheduler of this PyTorch needs a GPU")
def test_inductors_overlap_scheduler_takes_the_estimators_times(group):
    def step(shard, x):
        collectives = torch.ops._c10d_functional
        product = x @ x
        return collectives.wait_tensor(collectives.all_gather_into_tensor(shard, 4, group.group_name)) + product

    graph = make_fx(step, tracing_mode="fake")(torch.empty(1024, 4096), torch.empty(4096, 4096))
    nodes, estimator = {node.name: node for node in graph.graph.nodes}, RuntimeEstimator(H100)
    times = overlap_scheduling.gather_node_runtime_estimations(graph, estimator)

    def gather_ms(size):
        return roofline.predict(H100, roofline.AllGather(ranks=4, message_bytes=size, dtype="fp32")).predicted_us / 1000

    product = roofline.predict(H100, roofline.Gemm(m=4096, n=4096, k=4096, dtype="fp32"), layout="NN")
    gather = nodes["all_gather_into_tensor"]
    assert (times[nodes["mm"]], times[gather]) == pytest.approx((product.predicted_us / 1000, gather_ms(64 << 20)))
    assert overlap_scheduling.estimate_collective_time(gather, 4096, estimator) == pytest.approx(gather_ms(4096))

    settings = {"custom_runtime_estimation": estimator, "compute_estimator": "analytical"}
    with torch._inductor.config.patch({f"aten_distributed_optimizations.{key}": settings[key] for key in settings}):
        order = [
            node.name for node in overlap_scheduling.schedule_overlap_bucketing_from_inductor_configs(graph).graph.nodes
        ]
    assert order.index("all_gather_into_tensor") < order.index("mm") < order.index("wait_tensor")
